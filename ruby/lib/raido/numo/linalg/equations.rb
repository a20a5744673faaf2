# frozen_string_literal: true

module Raido
  module NArray
    module Linalg
      # Linear systems, inverses and least squares.
      module Equations
        def solve(a, b, driver: "gen", uplo: "U")
          kind = operands.driver(driver, *%w[gen sym her pos gesv sysv hesv posv])[0, 2]
          return cho_solve(cholesky(a, uplo:), b, uplo:) if kind == "po"

          operands.solving(a, b) { |matrix, sides| solution(completed(matrix, kind, uplo), sides) }
        end

        def inv(a, driver: "getrf", uplo: "U")
          kind = operands.driver(driver, *%w[getrf sytrf hetrf potrf gesv sysv hesv posv])[0, 2]
          return Native::Linalg.cho_inv(cholesky(a, uplo:), operands.initial(uplo)).first if kind == "po"

          Native::Linalg.inv(completed(*operands.cast(a), kind, uplo)).first
        end

        def lu_solve(lu, ipiv, b, trans: "N")
          operands.solving(lu, b) do |factors, sides|
            Native::Linalg.lu_solve(factors, operands.column(ipiv), sides, operands.initial(trans)).first
          end
        end

        def lu_inv(lu, ipiv) = Native::Linalg.lu_inv(*operands.cast(lu), operands.column(ipiv)).first

        def cho_solve(a, b, uplo: "U")
          operands.solving(a, b) do |factor, sides|
            Native::Linalg.cho_solve(factor, sides, operands.initial(uplo)).first
          end
        end

        # One triangle of the inverse, given the Cholesky factor.
        def cho_inv(a, uplo: "U")
          inverse, = Native::Linalg.cho_inv(*operands.cast(a), operands.initial(uplo))
          operands.initial(uplo) == :U ? inverse.triu! : inverse.tril!
        end

        def pinv(a, driver: "svd", rcond: nil)
          operands.driver(driver, *%w[svd sdd lsd lss lsy])
          a, = operands.cast(a)
          Native::Linalg.pinv(a, *operands.cutoff(a, rcond)).first
        end

        # The solution, the squared residuals, the rank and the singular values. There are residuals only where
        # the matrix is tall and of full rank.
        def lstsq(a, b, driver: "lsd", rcond: -1)
          is_plain = operands.driver(driver, *%w[lsd lss lsy]) == "lsy"
          a, b = operands.cast(a, b)
          x, residuals, rank, values = fit(a, b, rcond)
          [x, !is_plain && overdetermined?(a, rank) ? residuals : values.class.zeros(0), rank, (values unless is_plain)]
        end

        private

        # Libraries pass singular matrices to `solve` and count on its returning, so that is a warning.
        def solution(matrix, sides)
          Native::Linalg.solve(matrix, sides).first
        rescue operands.failure => e
          lstsq(matrix, sides).first.tap { warn "warning: #{e.message}, so `solve` gives the least-squares solution" }
        end

        # The whole of a symmetric or a Hermitian matrix, of which one triangle is given.
        def completed(matrix, kind, uplo)
          return matrix if kind == "ge"

          Native::Linalg.public_send(kind == "sy" ? :symmetric : :hermitian, matrix, operands.initial(uplo)).first
        end

        def fit(a, b, rcond)
          sides = b.ndim == 1 ? operands.column(b) : b
          x, residuals, *rest = Native::Linalg.lstsq(a, sides, *operands.cutoff(a, rcond))
          b.ndim == 1 ? [operands.first_column(x), residuals[false, 0], *rest] : [x, residuals, *rest]
        end

        def overdetermined?(a, rank) = a.shape[-2] > a.shape[-1] && operands.array([rank]).min.to_i == a.shape[-1]
      end
    end
  end
end
