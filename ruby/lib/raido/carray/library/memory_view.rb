# frozen_string_literal: true

class CArray
  # The classes of data types give their type to bytes that have no format.
  module TypedClass
    def from_memory_view(source, mask: nil) = CArray.from_memory_view(source, data_type: to_sym, mask:)
    def wrap_memory_view(source, mask: nil) = CArray.wrap_memory_view(source, data_type: to_sym, mask:)
  end
end
