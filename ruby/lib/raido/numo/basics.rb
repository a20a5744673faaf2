# frozen_string_literal: true

module Raido
  module NArray
    # Conversions, arrays of the same shape, and what an array says of its layout.
    module Basics
      def cast_to(type) = type.cast(self)
      def coerce_cast(_type) = nil
      def copy = dup

      def new_narray = self.class.new(shape)
      def new_zeros = new_fill(0)
      def new_ones = new_fill(1)
      def new_fill(value) = new_narray.fill(value)

      def to_i = sole_cell("Integer").to_i
      def to_f = sole_cell("Float").to_f
      def to_c = Complex(sole_cell("Complex"))

      # A `CArray` over the same cells.
      def to_ca
        require "raido/carray"
        share_with(::CArray.allocate)
      end

      def row_major? = true
      def column_major? = false
      def fortran_contiguous? = ndim > 1 && !empty? && transpose.contiguous?

      def rad2deg = self * (180 / ::Math::PI)
      def deg2rad = self * (::Math::PI / 180)

      private

      def namespace = self.class::NAMESPACE

      def sole_cell(kind)
        raise TypeError, "can't convert #{self.class} of shape #{shape} into #{kind}" unless size == 1

        cell = aref_cpu(0)
        raise RangeError, "can't convert #{cell} into #{kind}" if cell.is_a?(Complex) && kind != "Complex"

        cell
      end

      # An axis counted from the first.
      def check_axis(axis)
        raise ArgumentError, "axis=#{axis.inspect} must be Integer" unless axis.is_a?(Integer)
        raise ArgumentError, "axis=#{axis} is invalid for #{ndim} dimensions" unless axis >= -ndim && axis < ndim

        axis % ndim
      end

      # The subscripts that apply one to an axis and leave the others whole.
      def along(axis, subscript) = [*[true] * axis, subscript, false]
    end

    # `Numo.fuse` and `Cumo.fuse`.
    module Fusion
      # The block's result, computed in one pass. The block is given the arguments as lazy arrays. Without
      # any, the arrays that it names are made lazy, as by `CArray.fuse`.
      def fuse(*arrays, &)
        require "raido/carray" if arrays.empty?
        result = if arrays.empty?
                   ::CArray.fuse(&)
                 else
                   yield(*arrays.map { _1.is_a?(self::NArray) ? _1.lazy : _1 })
                 end
        result.is_a?(Array) ? result.map { |part| computed(part) } : computed(result)
      end

      private

      def computed(result) = result.is_a?(self::NArray) && result.lazy? ? result.dup : result
    end
  end
end
