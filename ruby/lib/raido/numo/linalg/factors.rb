# frozen_string_literal: true

module Raido
  module NArray
    module Linalg
      # Factorisations, subspaces and eigenproblems.
      module Factors
        def lu(a, permute_l: false) = Native::Linalg.lu(*operands.cast(a), permute_l)
        def lu_fact(a) = Native::Linalg.lu_fact(*operands.cast(a))

        def cholesky(a, uplo: "U") = Native::Linalg.cholesky(*operands.cast(a), operands.initial(uplo)).first
        alias cho_fact cholesky

        # "reduce" gives a square Q, and "economic" a thin one.
        def qr(a, mode: "reduce")
          a, = operands.cast(a)
          case mode.to_s.downcase
          when "reduce" then Native::Linalg.qr(a, :full)
          when "economic" then Native::Linalg.qr(a, :thin)
          when "r" then Native::Linalg.qr_raw(a).first.triu!
          when "raw" then Native::Linalg.qr_raw(a)
          else raise ArgumentError, "invalid mode: #{mode}"
          end
        end

        # The singular values, U, and the conjugate transpose of V.
        def svd(a, driver: "svd", job: "A")
          operands.driver(driver, "svd", "sdd", "turbo")
          case operands.initial(job)
          when :A then Native::Linalg.svd(*operands.cast(a), :full)
          when :S then Native::Linalg.svd(*operands.cast(a), :thin)
          when :N then [svdvals(a), nil, nil]
          else raise ArgumentError, "invalid job: #{job.inspect}"
          end
        end

        def svdvals(a, driver: "svd")
          operands.driver(driver, "svd", "sdd", "turbo")
          Native::Linalg.svdvals(*operands.cast(a)).first
        end

        def orth(a, rcond: -1) = subspace(:orth, a, rcond)
        def null_space(a, rcond: -1) = subspace(:null_space, a, rcond)

        def eig(a, left: false, right: true)
          values, *vectors = Native::Linalg.eig(*operands.cast(a), left, right)
          [values, (vectors.first if left), (vectors.last if right)]
        end

        def eigvals(a) = eig(a, right: false).first

        # `vals_range` picks eigenvalues by their places in ascending order. `turbo` changes nothing.
        # rubocop:disable Lint/UnusedMethodArgument
        def eigh(a, b = nil, vals_only: false, vals_range: nil, uplo: "U", turbo: false)
          results = Native::Linalg.eigh(*operands.cast(*[a, b].compact), operands.initial(uplo), !vals_only)
          results.map { |result| vals_range ? result[false, vals_range].dup : result }.values_at(0, 1)
        end
        # rubocop:enable Lint/UnusedMethodArgument

        def eigvalsh(a, b = nil, vals_range: nil, uplo: "U", turbo: false)
          eigh(a, b, vals_only: true, vals_range:, uplo:, turbo:).first
        end

        private

        # The matrices of a stack could differ in rank, so there is just one.
        def subspace(routine, a, rcond)
          a, = operands.cast(a)
          operands.refuse("2-d array is required") unless a.ndim == 2

          Native::Linalg.public_send(routine, a, *operands.cutoff(a, rcond)).first
        end
      end
    end
  end
end
