# frozen_string_literal: true

module Raido
  module NArray
    # Byte orders and Marshal. The forms are those of the original gems, on a little-endian machine.
    module Binary
      MARSHAL_VERSION = 1
      SWAPPED_FLAG = 1
      private_constant :MARSHAL_VERSION, :SWAPPED_FLAG

      def byte_size = ((size * self.class::ELEMENT_BIT_SIZE) + 7) / 8
      def to_string = to_binary

      def host_order? = !byte_swapped?
      alias little_endian? host_order?
      alias vacs_order? host_order?

      def to_host = byte_swapped? ? swap_byte : self
      alias to_vacs to_host

      def to_swapped = byte_swapped? ? self : swap_byte
      alias to_network to_swapped
      alias hton to_swapped

      def swap_byte
        bytes = namespace::UInt8.from_binary(to_binary, [size, self.class::CONTIGUOUS_STRIDE]).reverse(1)
        result = inplace? ? self : new_narray
        result.store_binary(bytes.to_binary)
        result.send(:mark_swapped, !byte_swapped?)
      end

      def marshal_dump = [MARSHAL_VERSION, shape, byte_swapped? ? SWAPPED_FLAG : 0, marshal_cells]

      def marshal_load(payload)
        raise ArgumentError, "marshal argument should be an Array of 4" unless payload.is_a?(Array) && payload.size == 4

        version, extents, flags, cells = payload
        raise ArgumentError, "NArray marshal version #{version} is not supported" unless version == MARSHAL_VERSION
        raise ArgumentError, "marshal shape should be an Array" unless extents.is_a?(Array)

        initialize_copy(self.class.new(extents).send(:load_cells, cells))
        mark_swapped(Integer(flags).anybits?(SWAPPED_FLAG))
      end

      private

      def marshal_cells = to_binary
      def load_cells(bytes) = tap { store_binary(bytes) }

      # `Bit`'s binary form, which has eight cells in each byte, from its lowest bit up.
      module Packed
        def to_binary = [super].pack("b*")

        def store_binary(bytes, offset = 0)
          digits = bytes.unpack1("@#{Integer(offset)}b*") if bytes.is_a?(String)
          super(digits ? digits.tr("01", "\0\1") : bytes)
          byte_size
        end

        def swap_byte = (inplace? ? self : dup).send(:mark_swapped, !byte_swapped?)
      end
    end
  end
end
