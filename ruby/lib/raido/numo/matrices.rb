# frozen_string_literal: true

module Raido
  module NArray
    # Diagonals, triangles and products, over the last two axes.
    module Matrices
      # The class methods that give the flat positions of a part of a matrix.
      module Indices
        def diag_indices(rows, columns, offset = 0) = distances(rows, columns).eq(offset).where
        def triu_indices(rows, columns, offset = 0) = distances(rows, columns).ge(offset).where
        def tril_indices(rows, columns, offset = 0) = distances(rows, columns).le(offset).where

        private

        # How far each cell lies to the right of the diagonal.
        def distances(rows, columns) = self::NAMESPACE::Int32.then { _1.new(columns).seq - _1.new(rows, 1).seq }
      end

      # Matrices with the last axis as their diagonal.
      def diag(offset = 0)
        *outer, length = shape
        result = self.class.zeros(*outer, length + offset.abs, length + offset.abs)
        result.diagonal(offset).store(self)
        result
      end

      def diag_indices(offset = 0) = self.class.diag_indices(*matrix_shape, offset)
      def triu_indices(offset = 0) = self.class.triu_indices(*matrix_shape, offset)
      def tril_indices(offset = 0) = self.class.tril_indices(*matrix_shape, offset)

      def triu(offset = 0) = dup.triu!(offset)
      def tril(offset = 0) = dup.tril!(offset)
      def triu!(offset = 0) = clear_places(tril_indices(offset - 1))
      def tril!(offset = 0) = clear_places(triu_indices(offset + 1))

      def trace(offset = nil, axes = nil, nan: false) = diagonal(offset, axes).sum(axis: -1, nan:)

      def inner(other, axis: -1) = mulsum(other, axis:)

      # Every product of a cell along `axis` and one along the other's. By default both use their last axes.
      def outer(other, axis: nil)
        left = ndim == 0 ? self[:new] : self
        right = namespace::NArray.asarray(other)
        rank = [left.ndim, right.ndim].min
        axis ||= -1
        raise ArgumentError, "axis=#{axis} is out of range" unless axis >= -rank && axis < rank

        axis -= [left.ndim, right.ndim].max unless axis < 0
        left.expand_dims(axis) * right.expand_dims(axis - 1)
      end

      def kron(other)
        other = namespace::NArray.cast(other)
        rank = [ndim, other.ndim].max
        left, right = [shape, other.shape].map { |extents| ([1] * (rank - extents.size)) + extents }
        product = reshape(left.flat_map { [_1, 1] }) * other.reshape(right.flat_map { [1, _1] })
        product.reshape!(left.zip(right).map { |a, b| a * b })
      end

      # `alpha * self.dot(other) + beta * addend`, in the receiver's type. An `inplace` addend takes the result.
      def gemm(other, addend = nil, alpha: 1, beta: 0)
        other = self.class.cast(other)
        check_factors(other)
        product = dot(other)
        product.inplace * self.class.cast(alpha) unless alpha == 1
        addend ? accumulate(product, self.class.cast(addend), beta) : product
      end

      private

      def matrix_shape
        raise self.class::ShapeError, "must be >= 2-dimensional array" if ndim < 2

        shape.last(2)
      end

      def clear_places(places)
        return self if empty?

        matrices = contiguous? ? view : dup
        matrices.reshape!(true, matrix_shape.inject(:*))[true, places] = 0
        contiguous? ? self : store(matrices.reshape!(shape))
      end

      def check_factors(other)
        are_matrices = [self, other].all? { |factor| factor.ndim >= 2 && !factor.empty? }
        return if are_matrices && shape[-1] == other.shape[-2]

        raise self.class::ShapeError, "shapes #{shape} and #{other.shape} are not those of matrices to multiply"
      end

      def accumulate(product, addend, beta)
        raise self.class::ShapeError, "c should have shape #{product.shape}" if product.shape != addend.shape

        product.inplace + (addend.view * self.class.cast(beta)) unless beta == 0
        addend.inplace? ? addend.store(product) : product
      end
    end
  end
end
