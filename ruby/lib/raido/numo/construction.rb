# frozen_string_literal: true

module Raido
  module NArray
    # The class methods that make arrays, and those that describe a class.
    module Construction
      def eye(rows, columns = rows) = new(rows, columns).eye

      def linspace(first, last, count = 100) = new(count).seq(first, spacing(first, last, count))
      def logspace(first, last, count = 50, base = 10) = new(count).logseq(first, spacing(first, last, count), base)

      # Like `cast`, but the result has at least one axis.
      def asarray(value)
        array = cast(value)
        array.ndim == 0 ? array[:new] : array
      end

      # An array of the shape of nested Arrays, not yet filled.
      def new_like(value) = (equal?(self::NAMESPACE::NArray) ? array_type(value) : self).new(array_shape(value))

      def from_binary(bytes, shape = nil)
        bytes = String.try_convert(bytes) || raise(TypeError, "no implicit conversion of #{bytes.class} into String")
        room = bytes.bytesize * 8 / self::ELEMENT_BIT_SIZE
        shape = Array(shape || room)
        raise ArgumentError, "specified size is too large" if shape.inject(1, :*) > room

        new(shape).tap { |array| array.store_binary(bytes) }
      end
      alias from_string from_binary

      def byte_size = self::ELEMENT_BYTE_SIZE
      def upcast(other) = self::UPCAST.values_at(*other.ancestors).compact.first

      private

      def spacing(first, last, count) = count > 1 ? (last - first) / (count - 1.0) : 0
    end
  end
end
