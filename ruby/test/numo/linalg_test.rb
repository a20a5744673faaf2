# frozen_string_literal: true

require_relative "numo_helper"
require "numo/linalg"
require "numo/linalg/autoloader"

# The crate's tests check the algorithms; these check types, stacks, options and errors.
class LinalgTest < NumoTest
  A = DFloat[[4, 1, 2], [1, 5, 0], [2, 0, 6]].freeze
  TALL = DFloat[[1, 0], [1, 1], [1, 2]].freeze

  def assert_near(expected, actual, delta = 1e-12)
    expected = NArray.cast(expected)
    assert_equal expected.shape, actual.shape
    assert_operator (actual - expected).abs.max, :<=, delta, actual.inspect
  end

  def test_results_have_the_operands_precision
    { Int32 => [DFloat, DFloat, DComplex], HFloat => [SFloat, SFloat, SComplex], SFloat => [SFloat, SFloat, SComplex],
      SComplex => [SComplex, SFloat, SComplex], DComplex => [DComplex, DFloat, DComplex] }.each do |type, expected|
      a = type.cast(A)
      assert_equal expected, [Linalg.inv(a), Linalg.svdvals(a), Linalg.eigvals(a)].map(&:class)
      assert_near DFloat.eye(3), Linalg.dot(a, Linalg.inv(a)), 1e-6
    end
    assert_instance_of DComplex, Linalg.solve(A, SComplex[1, 2, 3])
    assert_equal "d", Linalg.blas_char([1], SFloat[1])
  end

  def test_numbers_come_back_as_numbers
    assert_equal [-2.0, Complex(0.0, 2.0), [0.0, -INFINITY], 1, 5.0],
                 [Linalg.det([[0, 1], [2, 0]]), Linalg.det([[2i]]), Linalg.slogdet([[0]]),
                  Linalg.matrix_rank([[1, 2], [2, 4]]), Linalg.norm([3, 4])]
    assert_instance_of Float, Linalg.det(A)
    assert_equal 2, Linalg.matrix_rank(DFloat[3, 2, 1].diag, tol: 1.5)
  end

  def test_stacks_broadcast
    stack = A * DFloat[1, 2].reshape(2, 1, 1)
    assert_near [94, 752], Linalg.det(stack), 1e-10
    assert_near [[1, 2, 3], [0.5, 1, 1.5]], Linalg.solve(stack, A.dot([1, 2, 3]))
    assert_equal [4, 2, 3, 1], Linalg.solve(stack, DFloat.ones(4, 1, 3, 1)).shape
    assert_array Int32, [3, 3], Linalg.matrix_rank(stack)
    assert_near stack.dot(stack).dot(stack), Linalg.matrix_power(stack, 3)
    assert_raises(NArray::ShapeError) { Linalg.solve(stack, DFloat.ones(3, 3, 1)) }
  end

  def test_symmetric_drivers_read_one_triangle
    %w[sym her pos].product(%w[U L]) do |driver, uplo|
      half = uplo == "U" ? A.triu : A.tril
      assert_near [1, 2, 3], Linalg.solve(half, A.dot([1, 2, 3]), driver:, uplo:)
      assert_near Linalg.inv(A), Linalg.inv(half, driver: "#{driver[0, 2]}trf", uplo:)
    end
  end

  def test_lu_and_cholesky_factors_are_reused
    a = A.reverse(0)
    assert_near a, Linalg.lu(a).inject(:dot)
    assert_near a, Linalg.lu(a, permute_l: true).inject(:dot)
    lu, ipiv = Linalg.lu_fact(a)
    assert_array Int32, [3, 2, 3], ipiv
    assert_near Linalg.inv(a), Linalg.lu_inv(lu, ipiv)
    assert_near [1, 2, 3], Linalg.lu_solve(lu, ipiv, a.transpose.dot([1, 2, 3]), trans: :t)
    assert_raises(ArgumentError) { Linalg.lu_inv(lu, [0, 1, 2]) }

    upper = Linalg.cholesky(A)
    assert_near A, upper.transpose.dot(upper)
    assert_near Linalg.inv(A).triu, Linalg.cho_inv(upper)
    assert_near DFloat.eye(3), Linalg.cho_solve(upper.transpose, A, uplo: "L")
  end

  def test_orthogonal_factors_have_their_shapes
    shapes = ->(arrays) { arrays.map { _1&.shape } }
    assert_equal [[3, 3], [3, 2]], shapes[Linalg.qr(TALL)]
    assert_equal [[3, 2], [2]], shapes[Linalg.qr(TALL, mode: "raw")]
    assert_near TALL, Linalg.qr(TALL, mode: "economic").inject(:dot)
    assert_near Linalg.qr(TALL).last, Linalg.qr(TALL, mode: :r)
    assert_equal [[2], [3, 3], [2, 2]], shapes[Linalg.svd(TALL)]
    assert_equal [[2], nil, nil], shapes[Linalg.svd(TALL, job: "N")]
    s, u, vt = Linalg.svd(TALL, driver: "sdd", job: "S")
    assert_near TALL, (u * s).dot(vt)
    assert_equal [[3, 2], [2, 0]], shapes[[Linalg.orth(TALL), Linalg.null_space(TALL)]]
    assert_near [[0], [0]], TALL.transpose.dot(Linalg.null_space(TALL.transpose))
  end

  def test_least_squares
    x, residual, rank, values = Linalg.lstsq(TALL, [0, 3, 0])
    assert_near [1, 0], x
    assert_in_delta 6, residual
    assert_equal [2, Linalg.svdvals(TALL).size], [rank, values.size]
    assert_near [6], Linalg.lstsq(TALL, [[0], [3], [0]])[1]
    assert_near x, Linalg.pinv(TALL).dot([0, 3, 0])
    assert_equal 1, Linalg.lstsq(TALL, [0, 3, 0], rcond: 0.9)[2]
    assert_empty Linalg.lstsq(DFloat.ones(3, 2), [0, 3, 0])[1]
    assert_nil Linalg.lstsq(TALL, [0, 3, 0], driver: "lsy").last
    assert_near SFloat[[1, 3], [3, 9]] / 10, Linalg.pinv(SFloat[[0.1, 0.3], [0.3, 0.9]]), 1e-6
  end

  def test_eigenproblems
    values, left, right = Linalg.eig([[0, -1], [1, 0]])
    assert_near [1i, -1i], values
    assert_nil left
    assert_near right * values, DFloat[[0, -1], [1, 0]].dot(right)
    assert_equal [true, true, false], Linalg.eig(A, left: true, right: false).map { !_1.nil? }

    b = DFloat[1, 2, 3].diag
    values, vectors = Linalg.eigh(A, b, vals_range: 1...3)
    assert_near Linalg.eigvalsh(A, b)[1..], values
    assert_near b.dot(vectors) * values, A.dot(vectors)
    assert_nil Linalg.eigh(A, vals_only: true).last
  end

  def test_norms_follow_their_axes
    a = DFloat[[3, 0], [-4, 5]]
    assert_equal [7, 5, 9, 3], [1, -1.0, "inf", -INFINITY].map { Linalg.norm(a, _1) }
    assert_in_delta Math.sqrt(50), Linalg.norm(a)
    assert_in_delta 3, Linalg.cond(a)
    assert_near [5, 5], Linalg.norm(a, axis: 0)
    assert_near [[3], [5]], Linalg.norm(a, :inf, axis: -1, keepdims: true)
    assert_near [[9]], Linalg.norm(a, 1, axis: [1, 0], keepdims: true)
    cube = DFloat.new(2, 3, 4).seq
    3.times { |axis| assert_near cube.sum(axis:), Linalg.norm(cube, 1, axis:) }
  end

  def test_powers
    assert_array Int32, [[89, 55], [55, 34]], Linalg.matrix_power(Int32[[1, 1], [1, 0]], 10)
    assert_equal DFloat.eye(3), Linalg.matrix_power(A, 0)
    assert_near Linalg.inv(A.dot(A)), Linalg.matrix_power(A, -2)
    assert_near [[1, 2], [0, 1]], Linalg.expm([[0, 2], [0, 0]])
  end

  def test_errors_name_their_causes
    assert_match(/singular/, assert_raises(LapackError) { Linalg.inv([[1, 2], [2, 4]]) }.message)
    assert_match(/positive definite/, assert_raises(LapackError) { Linalg.cholesky(-A) }.message)
    assert_match(/NaN/, assert_raises(LapackError) { Linalg.svd([[NAN]]) }.message)
    [TALL, DFloat[1, 2], DFloat.zeros(0, 0), DFloat.zeros(0, 2, 2)].each do |a|
      assert_raises(NArray::ShapeError) { Linalg.inv(a) }
    end
    assert_raises(NArray::ShapeError) { Linalg.matmul(TALL, TALL) }
    assert_raises(TypeError) { Linalg.det(RObject[[1]]) }
    [-> { Linalg.solve(A, A, driver: "fast") }, -> { Linalg.cholesky(A, uplo: "X") }, -> { Linalg.norm(A, 3) },
     -> { Linalg.norm([1], "fro") }, -> { Linalg.norm(A, axis: [0, -2]) }].each { assert_raises(ArgumentError, &_1) }
  end

  def test_a_singular_system_is_solved_with_a_warning
    assert_output("", /singular/) { assert_near [1, 2], Linalg.solve([[1, 2], [2, 4]], [5, 10]) }
    assert_silent { assert_raises(LapackError) { Linalg.solve([[NAN]], [1]) } }
  end

  def test_the_functions_can_be_included
    assert_equal 6, Class.new { include Linalg }.new.det([[2, 0], [0, 3]])
  end

  def test_cumo_keeps_its_classes
    assert_equal "Cumo::DFloat [] 6.0 Cumo::LapackError\n", run_ruby(<<~RUBY, env: { "RAIDO_DEVICE" => "cpu" })
      require "raido/numo"
      require "raido/cumo"
      require "cumo/linalg"
      det = Cumo::Linalg.det([[2, 0], [0, 3]])
      error = Cumo::Linalg.inv([[0]]) rescue $!
      puts [det.class, det.shape.inspect, det.to_f, error.class].join(" ")
    RUBY
  end
end
