# frozen_string_literal: true

module Raido
  module NArray
    # Differences, percentiles, covariances and indices that sort.
    module Statistics
      def diff(order = 1, axis: -1)
        axis = check_axis(axis)
        extent = shape[axis]
        raise self.class::ShapeError, "n=#{order} is invalid for size=#{extent}" unless (0...extent).cover?(order)

        (1..order).inject(order == 0 ? dup : self) do |cells, done|
          cells.section(axis, 1, extent) - cells.section(axis, 0, extent - done)
        end
      end

      # Interpolates linearly between the two nearest cells.
      def percentile(percent, axis: nil)
        raise ArgumentError, "q is out of range: #{percent}" unless (0..100).cover?(percent)
        return self[true].percentile(percent, axis: 0) unless axis

        axis = check_axis(axis)
        sorted = view.sort(axis:)
        place, fraction = (percent / 100.0 * (shape[axis] - 1)).divmod(1)
        low = sorted[*along(axis, place)]
        place == shape[axis] - 1 ? low : low + ((sorted[*along(axis, place + 1)] - low) * fraction)
      end

      # The indices along an axis that sort it. `nil` flattens the array first.
      def argsort(positional_axis = -1, axis: positional_axis)
        return flatten.sort_index if axis.nil?

        axis = check_axis(axis)
        positions = sort_index(axis:)
        ndim == 1 ? positions : positions / shape.drop(axis + 1).inject(1, :*) % shape[axis]
      end

      # Each row is a variable, and each column an observation.
      def cov(other = nil, ddof: 1, fweights: nil, aweights: nil)
        rows = other ? namespace::NArray.vstack([self, other]) : view
        raise self.class::ShapeError, "cov takes at most 2 dimensions" if rows.ndim > 2

        weights, freedom = observation_weights(rows.shape.last, ddof, fweights, aweights)
        centred = rows - row_means(rows, weights)
        (weights ? centred * weights : centred).dot(centred.transpose.conj) / freedom
      end

      private

      def row_means(rows, weights)
        weights ? rows.mulsum(weights, axis: -1, keepdims: true) / weights.sum : rows.mean(axis: -1, keepdims: true)
      end

      # The weight of each observation, if they differ, and the degrees of freedom.
      def observation_weights(count, ddof, frequencies, reliabilities)
        given = [frequencies, reliabilities].compact.map { |weights| checked_weights(weights, count) }
        return [nil, [count - ddof, 0].max] if given.empty?

        weights = given.inject(:*)
        total = weights.sum.to_f
        [weights, [total - (reliabilities ? ddof * weights.dot(given.last).to_f / total : ddof), 0].max]
      end

      def checked_weights(weights, count)
        weights = namespace::DFloat.cast(weights).view
        raise ArgumentError, "there should be #{count} weights" unless weights.shape == [count]
        raise ArgumentError, "weights cannot be negative" if weights.lt(0).any?

        weights
      end
    end
  end
end
