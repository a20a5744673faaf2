# frozen_string_literal: true

module Raido
  module NArray
    module Linalg
      # Norms, determinants, ranks and condition numbers.
      module Measures
        POWERS = { nil => 2, "inf" => Float::INFINITY, "+inf" => Float::INFINITY, "-inf" => -Float::INFINITY }.freeze
        private_constant :POWERS

        def det(a) = Native::Linalg.det(*operands.cast(a)).first
        def slogdet(a) = Native::Linalg.slogdet(*operands.cast(a))

        # The norms of vectors along one axis, or of matrices over two: by default the last two, if there are two.
        def norm(a, ord = nil, axis: nil, keepdims: false)
          a, = operands.cast(a)
          axes = norm_axes(a, axis)
          result = axes.size == 1 ? vector_norms(a, ord, axes[0]) : matrix_norms(a, ord, axes)
          return result unless keepdims

          shape = a.shape.map.with_index { |extent, at| axes.include?(at) ? 1 : extent }
          operands.real_type(a).cast(result).reshape(*shape)
        end

        def cond(a, ord = nil) = Native::Linalg.cond(*operands.cast(a), norm_name(ord || 2)).first

        def matrix_rank(m, tol: nil, driver: "svd")
          operands.driver(driver, "svd", "sdd", "turbo")
          m, = operands.cast(m)
          cutoff = tol ? [:absolute, tol] : [:relative, operands.epsilon(m) * (m.shape.last(2).max || 0)]
          Native::Linalg.matrix_rank(m, *cutoff).first
        end

        private

        # Counted from the first.
        def norm_axes(a, axis)
          axes = axis ? Array(axis) : (0...a.ndim).to_a.last(2)
          valid = axes.grep(Integer).grep(-a.ndim...a.ndim).map { |at| at % a.ndim }.uniq
          return valid if valid.size == axes.size && valid.size.between?(1, 2)

          raise ArgumentError, "invalid axis for a norm of shape #{a.shape}: #{axis.inspect}"
        end

        def vector_norms(a, ord, axis)
          power = ord.is_a?(Numeric) ? ord : POWERS[ord&.to_s&.downcase]
          raise ArgumentError, "ord (#{ord}) is invalid for vector norm" unless power
          return Native::Linalg.column_norms(operands.column(a), power).first[0] if a.ndim == 1

          Native::Linalg.column_norms(a.transpose(*((0...a.ndim).to_a - [axis]).insert(-2, axis)), power).first
        end

        def matrix_norms(a, ord, axes)
          Native::Linalg.norm(a.transpose(*((0...a.ndim).to_a - axes), *axes), norm_name(ord || "fro")).first
        end

        # An order such as `-Float::INFINITY`, `2.0` or "Inf", as the routines spell it.
        def norm_name(ord) = ord.to_s.downcase.delete_prefix("+").delete_suffix(".0").delete_suffix("inity").to_sym
      end
    end
  end
end
