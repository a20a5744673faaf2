# frozen_string_literal: true

module Raido
  module NArray
    # `RObject`'s elementwise methods and fills, which call the methods of the objects themselves.
    module ObjectArithmetic
      # The class methods.
      module Extremes
        def maximum(a, b, nan: false) = cast(a).send(:combine, b) { |*pair| extreme_of(pair, :max, nan) }
        def minimum(a, b, nan: false) = cast(a).send(:combine, b) { |*pair| extreme_of(pair, :min, nan) }

        private

        # A NaN wins if `nan` is true, and otherwise only if there is nothing else.
        def extreme_of(items, choice, nan)
          nans, numbers = items.partition { |item| item.is_a?(Float) && item.nan? }
          numbers.empty? || (nan && nans.any?) ? nans.first : numbers.public_send(choice)
        end
      end

      def +(other) = combine(other, &:+)
      def -(other) = combine(other, &:-)
      def *(other) = combine(other, &:*)
      def /(other) = combine(other, &:/)
      def %(other) = combine(other, &:%)
      def **(other) = combine(other, &:**)
      def &(other) = combine(other, &:&)
      def |(other) = combine(other, &:|)
      def ^(other) = combine(other, &:^)
      def <<(other) = combine(other, &:<<)
      def >>(other) = combine(other, &:>>)
      alias pow **

      def eq(other) = combine(other, namespace::Bit, &:==)
      def ne(other) = combine(other, namespace::Bit, &:!=)
      def gt(other) = combine(other, namespace::Bit, &:>)
      def ge(other) = combine(other, namespace::Bit, &:>=)
      def lt(other) = combine(other, namespace::Bit, &:<)
      def le(other) = combine(other, namespace::Bit, &:<=)
      alias > gt
      alias >= ge
      alias < lt
      alias <= le

      def -@ = map(&:-@)
      def ~ = map(&:~)
      def abs = map(&:abs)
      def floor = map(&:floor)
      def ceil = map(&:ceil)
      def round = map(&:round)
      def trunc = map(&:truncate)
      def square = map { |cell| cell * cell }
      def reciprocal = map { |cell| 1 / cell }
      def sign = map { |cell| (cell <=> 0) || cell }
      def im = view
      def conj = map(&:conj)
      alias conjugate conj

      def isnan = test { |cell| cell.respond_to?(:nan?) && cell.nan? }
      def isinf = test(&:infinite?)
      def isposinf = test { |cell| cell.infinite? == 1 }
      def isneginf = test { |cell| cell.infinite? == -1 }
      def isfinite = test(&:finite?)

      def nearly_eq(other)
        combine(other, namespace::Bit) { |a, b| (a - b).abs <= (a.abs + b.abs) * 2 * Float::EPSILON }
      end
      alias close_to nearly_eq

      def ==(other)
        other = self.class.cast(other)
        shape == other.shape && cells.zip(other.stretched_cells(shape)).all? { |a, b| a == b }
      end

      def coerce(other) = [self.class.cast(other), self]

      def divmod(other) = [view.send(:combine, other, &:div), view % other]

      def poly(*coefficients)
        return dup if coefficients.empty?

        coefficients[..-2].reverse.inject(new_narray.store(coefficients.last)) { |sum, term| (sum * view) + term }
      end

      def clip(least, most)
        raise ArgumentError, "min and max are not given" unless least || most
        return combine(least) { |cell, bound| cell.clamp(bound..) } unless most
        return combine(most) { |cell, bound| cell.clamp(..bound) } unless least
        raise self.class::OperationError, "min is greater than max" if self.class.cast(least).gt(most).any?

        clip(least, nil).clip(nil, most)
      end

      def seq(first = 0, step = 1) = write(Array.new(size) { |position| first + (step * position) })
      alias indgen seq

      def logseq(first, step, base = 10) = write(Array.new(size) { |position| base**(first + (step * position)) })
      def rand(...) = store(namespace::DFloat.new(shape).rand(...))

      private

      def test(&) = namespace::Bit.send(:from_cells, shape, cells.map(&))

      # What the block makes of each pair of cells, once the two arrays are broadcast together.
      def combine(other, type = self.class)
        other = namespace::RObject.cast(other)
        extents = common_shape(other.shape)
        ours, theirs = [self, other].map { |operand| operand.stretched_cells(extents) }
        results = Array.new(ours.size) { |at| yield ours[at], theirs[at] }
        (inplace? ? self : other).send(:deliver, type.send(:from_cells, extents, results))
      end

      def common_shape(other)
        other == shape ? shape : (namespace::Bit.zeros(shape) & namespace::Bit.zeros(other)).shape
      end
    end
  end
end
