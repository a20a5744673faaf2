# frozen_string_literal: true

module Raido
  module NArray
    # `RObject`'s reductions and scans. Each works on lanes: Arrays of the cells that the chosen axes cover.
    module ObjectReductions
      def sum(*axes, **options) = fold_numbers(axes, options) { |lane| lane.inject(:+) || 0 }
      def prod(*axes, **options) = fold_numbers(axes, options) { |lane| lane.inject(:*) || 1 }
      def mean(*axes, **options) = fold_numbers(axes, options) { |lane| lane.sum / lane.size.to_f }
      def var(*axes, **options) = fold_numbers(axes, options) { |lane| variance(lane) }
      def stddev(*axes, **options) = fold_numbers(axes, options) { |lane| ::Math.sqrt(variance(lane)) }
      def rms(*axes, **options) = fold_numbers(axes, options) { |lane| ::Math.sqrt(lane.sum(&:abs2) / lane.size.to_f) }

      def min(*axes, **options) = fold(axes, options) { |lane, nan| extreme(lane, :min, nan) }
      def max(*axes, **options) = fold(axes, options) { |lane, nan| extreme(lane, :max, nan) }
      def minmax(...) = [min(...), max(...)]
      def ptp(...) = max(...) - min(...)

      def argmin(*axes, **options) = extreme_index(axes, options, :min) { |index| index }
      def argmax(*axes, **options) = extreme_index(axes, options, :max) { |index| index }
      def min_index(*axes, **options) = extreme_index(axes, options, :min) { |index, positions| positions[index] }
      def max_index(*axes, **options) = extreme_index(axes, options, :max) { |index, positions| positions[index] }

      def cumsum(*axes, **options) = scan(axes, options, :+)
      def cumprod(*axes, **options) = scan(axes, options, :*)

      def mulsum(other, ...) = (view * self.class.cast(other).view).sum(...)

      def dot(other)
        other = self.class.asarray(other)
        return mulsum(other, axis: -1) if other.ndim == 1

        ndim < 2 ? self[false, :new].mulsum(other, axis: -2) : expand_dims(-1).mulsum(other.expand_dims(-3), axis: -2)
      end

      private

      def nan?(cell) = cell.is_a?(Float) && cell.nan?
      def extreme(lane, choice, nan) = self.class.send(:extreme_of, lane, choice, nan)

      def variance(lane)
        mean = lane.sum / lane.size.to_f
        lane.sum { |cell| (cell - mean).abs2 } / (lane.size - 1).to_f
      end

      # The row-major positions of each lane's cells.
      def lanes(axes)
        positions = namespace::Int64.new(shape).seq.transpose([*0...ndim] - axes + axes)
        positions.send(:cells).each_slice(shape.values_at(*axes).inject(1, :*))
      end

      # The block is given a lane, the `nan:` option and the lane's positions.
      def fold(arguments, options, type = self.class)
        axes, keepdims, nan = filled_places.send(:reduction_options, *arguments, **options)
        objects = cells
        results = lanes(axes).map { |positions| yield positions.map { objects[_1] }, nan, positions }
        extents = shape.each_with_index.filter_map { |extent, axis| axes.include?(axis) ? (1 if keepdims) : extent }
        type.send(:from_cells, extents, results).extract
      end

      def fold_numbers(axes, options) = fold(axes, options) { |lane, nan| yield nan ? lane.reject { nan?(_1) } : lane }

      def extreme_index(axes, options, choice)
        fold(axes, options, namespace::Int32) do |lane, nan, positions|
          best = extreme(lane, choice, nan)
          yield lane.index { |cell| cell.equal?(best) }, positions
        end
      end

      def scan(arguments, options, operator)
        axes, _, nan = filled_places.send(:reduction_options, *arguments, **options)
        results = cells
        lanes(axes).each do |positions|
          positions.each_cons(2) { |last, at| results[at] = step(results[last], results[at], operator, nan) }
        end
        deliver(self.class.send(:from_cells, shape, results))
      end

      def step(running, cell, operator, nan)
        return cell if nan && nan?(running)

        nan && nan?(cell) ? running : running.public_send(operator, cell)
      end
    end
  end
end
