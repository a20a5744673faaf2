# frozen_string_literal: true

require_relative "linalg/operands"
require_relative "linalg/equations"
require_relative "linalg/factors"
require_relative "linalg/measures"

module Raido
  module NArray
    # The functions of `Numo::Linalg` and `Cumo::Linalg`.
    #
    # A matrix is the last two axes of an array, and the axes before them broadcast. A `driver:` is checked, but
    # chooses no algorithm: at most it says which cells are read.
    module Linalg
      # The release of Numo::Linalg whose interface this is.
      VERSION = "0.1.7"

      include Equations
      include Factors
      include Measures

      # Gives a namespace its `Linalg`, whose functions can also be included.
      def self.define(namespace)
        linalg = namespace.const_set(:Linalg, Module.new).include(self)
        linalg.const_set(:LapackError, namespace.const_set(:LapackError, Class.new(StandardError)))
        linalg.const_set(:OPERANDS, Operands.new(namespace).freeze)
        linalg.private_constant(:OPERANDS)
        linalg.extend(linalg)
      end

      def dot(a, b) = operands.cast(a, b).inject(:dot)

      def matmul(a, b)
        a, b = operands.cast(a, b)
        operands.refuse("shapes #{a.shape} and #{b.shape} have no matrix product") unless operands.chain?(a, b)

        a.dot(b)
      end

      # Integers stay integers, unless the exponent is negative.
      def matrix_power(a, n)
        a = operands.array(a)
        operands.refuse("input must be a square array") unless operands.chain?(a, a)
        raise ArgumentError, "exponent must be an integer" unless n.is_a?(Integer)
        return a.new_zeros.eye if n == 0

        base = n < 0 ? inv(a) : a.dup
        n.abs.digits(2).reverse.drop(1).inject(base) do |power, digit|
          digit == 1 ? power.dot(power).dot(base) : power.dot(power)
        end
      end

      # The approximation is right to rounding, whatever order is asked for.
      def expm(a, _order = nil) = Native::Linalg.expm(*operands.cast(a)).first

      # LAPACK's letter for the type that the arguments are computed in.
      def blas_char(*arrays) = operands.letter(arrays.map { |array| operands.array(array) })

      private

      def operands = singleton_class.const_get(:OPERANDS)
    end
  end
end
