# frozen_string_literal: true

module Raido
  module NArray
    module Linalg
      # Turns arguments into what the native routines take, for one namespace.
      class Operands
        TYPES = { "s" => :SFloat, "d" => :DFloat, "c" => :SComplex, "z" => :DComplex }.freeze
        SINGLE = %i[HFloat BFloat SFloat SComplex].freeze
        COMPLEX = %i[SComplex DComplex].freeze
        private_constant :TYPES, :SINGLE, :COMPLEX

        def initialize(namespace)
          @namespace = namespace
        end

        def refuse(message) = raise(@namespace::NArray::ShapeError, message)
        def failure = @namespace::LapackError

        def array(value)
          array = value.is_a?(@namespace::NArray) ? value : @namespace::NArray.cast(value)
          raise TypeError, "invalid data type for linear algebra: #{array.class}" if array.is_a?(@namespace::RObject)

          array
        end

        # Integers count as doubles.
        def letter(arrays)
          is_single = arrays.all? { |array| among?(array, SINGLE) }
          return is_single ? "c" : "z" if arrays.any? { |array| among?(array, COMPLEX) }

          is_single ? "s" : "d"
        end

        # The values as arrays of one floating-point type.
        def cast(*values)
          arrays = values.map { |value| array(value) }
          type = @namespace.const_get(TYPES.fetch(letter(arrays)))
          arrays.map { |array| type.cast(array) }
        end

        # Whether both are matrices, and have a product.
        def chain?(left, right) = left.ndim >= 2 && right.ndim >= 2 && left.shape[-1] == right.shape[-2]

        # What the block makes of a matrix and its right-hand sides. A vector of those gives a vector.
        def solving(matrix, sides)
          matrix, sides = cast(matrix, sides)
          sides.ndim == 1 ? first_column(yield(matrix, column(sides))) : yield(matrix, sides)
        end

        def column(vector) = array(vector)[false, :new]
        def first_column(matrices) = matrices.reshape(*matrices.shape[...-1])

        # The first letter of an option, as LAPACK reads it.
        def initial(option) = option.to_s[0, 1].upcase.to_sym

        # The name of a driver, which may have its prefix "ge" or not.
        def driver(given, *known)
          name = given.to_s.downcase
          ([name, name.delete_prefix("ge")] & known).first or raise ArgumentError, "invalid driver: #{given}"
        end

        # Which singular values count as zero: those up to `rcond` times the largest, or else those due to rounding.
        def cutoff(matrix, rcond)
          raise ArgumentError, "rcond must be Numeric" unless rcond.nil? || rcond.is_a?(Numeric)

          rcond.nil? || rcond < 0 ? [:rounding, epsilon(matrix)] : [:relative, rcond]
        end

        def epsilon(matrix) = real_type(matrix)::EPSILON
        def real_type(matrix) = among?(matrix, SINGLE) ? @namespace::SFloat : @namespace::DFloat

        private

        def among?(array, names) = names.any? { |name| array.is_a?(@namespace.const_get(name)) }
      end
      private_constant :Operands
    end
  end
end
