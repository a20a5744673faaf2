# frozen_string_literal: true

require_relative "raido/version"
require "raido/raido_ruby"
require_relative "raido/program"
require_relative "raido/gradient"
require_relative "raido/npy"

# An array compiler and runtime. `require "raido/carray"`, `"raido/jit"` or `"raido/numo"` for arrays.
module Raido
  # The class of `UNDEF`, which a masked cell reads as. It is truthy, and neither nil nor NaN.
  class Undefined
    def self._load(_text) = INSTANCE

    def inspect = "UNDEF"
    alias to_s inspect

    def undef? = true
    def dup = self
    def clone(**) = self
    def _dump(_depth) = ""
  end

  # The class whose face a result gets when nothing else decides: that of a face that is loaded.
  def self.default_class
    return Numo::DFloat if !defined?(CArray) && defined?(Numo::DFloat)
    return Cumo::DFloat if !defined?(CArray) && defined?(Cumo::DFloat)

    require_relative "raido/carray"
    CArray
  end
  private_class_method :default_class
end
