# frozen_string_literal: true

# NumPy's files.
module Raido
  class << self
    # Reads a `.npy` file into an array with the face of the class `as`.
    def load_npy(path, as: nil) = Native.load_npy(File.realpath(path), as:)

    # Replaces a `.npy` file all at once. The format has no masks, so a masked cell is an error.
    def save_npy(path, array) = Native.save_npy(File.path(path), array)
  end
end
