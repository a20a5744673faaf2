# frozen_string_literal: true

module Raido
  module NArray
    # The methods that map cells through a block, or give it each slice along an axis.
    module Iteration
      def map(&block)
        return to_enum(:map) { size } unless block

        deliver(self.class.send(:from_cells, shape, cells.map!(&block)))
      end

      def map_with_index(&block)
        return to_enum(:map_with_index) { size } unless block

        deliver(self.class.send(:from_cells, shape, each_with_index.map(&block)))
      end

      def each_over_axis(axis = 0)
        return to_enum(:each_over_axis, axis) unless block_given?

        if ndim == 0
          raise ArgumentError, "axis=#{axis} is invalid for 0 dimensions" unless axis == 0

          yield self[0]
        else
          axis = check_axis(axis)
          shape[axis].times { |index| yield self[*along(axis, index)] }
        end
        self
      end

      private

      # A result, which an `inplace` receiver takes over if it fits.
      def deliver(result) = inplace? && is_a?(result.class) && shape == result.shape ? store(result) : result
    end
  end
end
