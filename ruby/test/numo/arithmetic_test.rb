# frozen_string_literal: true

require_relative "numo_helper"

class ArithmeticTest < NumoTest
  def test_arrays_promote_by_the_table
    { [Int8, UInt8] => Int8, [Int8, UInt16] => Int32, [Int16, UInt16] => Int16, [Int16, UInt32] => Int32,
      [Int32, UInt64] => Int64, [UInt8, UInt32] => UInt32, [Int64, HFloat] => HFloat, [HFloat, BFloat] => SFloat,
      [DFloat, SComplex] => DComplex, [SFloat, SComplex] => SComplex,
      [Int8, RObject] => RObject }.each do |types, wanted|
      types.permutation { |a, b| assert_equal [wanted, wanted], [(a[1] + b[1]).class, a.upcast(b)] }
    end
  end

  def test_numbers_promote_by_class_on_either_side
    { [Int8, 300] => Int8, [Int8, 0.5] => DFloat, [SFloat, 0.5] => SFloat, [HFloat, 1i] => SComplex,
      [Int8, 1i] => DComplex, [Int32, 1r] => DFloat }.each do |(type, number), wanted|
      assert_equal [wanted, wanted], [(type[1] * number).class, (number * type[1]).class]
    end
    assert_array Int32, [1, 3], Int32[1, 2] + [0.5, 1.5]
    assert_raises(TypeError) { DFloat[1] + nil }
  end

  def test_broadcasting
    assert_cells [[11, 12, 13], [24, 25, 26]], matrix + Int32[[10], [20]]
    assert_raises(NArray::ShapeError) { matrix + Int32[1, 2] }
  end

  def test_division_truncates
    assert_cells [[-3, 3], [-1, 1]], Int32[-7, 7].divmod(2).map(&:to_a)
    assert_cells [-1.5], DFloat[-7.5] % 2
    assert_raises(ZeroDivisionError) { Int32[1] / 0 }
    assert_raises(ZeroDivisionError) { 1 % Int8[0] }
  end

  def test_powers
    assert_array UInt8, [1, 0, 33], UInt8[1, 16, 17]**2
    assert_cells [1, -1, 0], Int32[1, -1, 2]**-3
    assert_cells [1, 0], UInt8[1, 255]**-1
    assert_cells [0.125, -8.0], DFloat[2, -0.5]**-3
    assert_cells [Complex(-8.0, 0.0)], DComplex[-2]**3
    assert_array DFloat, [2.0], Int32[4]**0.5
  end

  def test_rounding_and_parts
    halves = DFloat[-2.5, 0.5, 1.5]
    assert_cells [[-3.0, 1.0, 2.0], [-2.0, 0.0, 2.0]], [halves.round.to_a, halves.rint.to_a]
    assert_cells [[-0.5, 0.0], [-2.0, INFINITY]], DFloat[-2.5, INFINITY].modf.map(&:to_a)
    assert_cells [Complex(1.0, -1.0)], DComplex[3 - 4i].sign
    assert_array SFloat, [5.0], SComplex[3 - 4i].abs
    assert_cells [Complex(1.0, 9.0)], DComplex[1 + 2i].tap { _1.imag = 9 }
    assert_raises(NArray::ValueError) { Int8[-128].abs }
  end

  def test_clip_poly_and_extremes
    assert_cells [2.0, NAN, 3.0], DFloat[1, NAN, 4].clip(2, 3)
    assert_cells [1, 3], Int32[1, 4].clip(nil, Int32[2, 3])
    assert_raises(NArray::OperationError) { Int32[1].clip(2, 1) }
    assert_cells [17, 34], Int32[2, 3].poly(1, 2, 3)
    assert_cells [1000.0], DFloat[1].poly(*[1] * 1000)
    assert_cells [[1.0], [NAN]], [false, true].map { DFloat.maximum(DFloat[NAN], 1, nan: _1).to_a }
  end

  def test_comparisons_and_bits
    bits = matrix > 2
    assert_array Bit, [[0, 0, 1], [1, 1, 1]], bits
    assert_equal [4, 2, false, true, false], [bits.count_true, bits.count_false, bits.all?, bits.any?, bits.none?]
    assert_array Int32, [0, 1], (~bits).where
    assert_array Bit, [0, 1], bits.all?(axis: 1)
    assert_cells [3, 4, 5, 6], bits.mask(matrix)
    assert_cells [1, 0], DFloat[1, 1].nearly_eq([1 + 2e-16, 1 + 1e-14])
    refute_predicate Bit[], :all?
  end

  def test_equality_needs_the_same_shape
    assert_equal matrix, matrix(DFloat)
    assert_operator matrix, :==, [[1, 2, 3], [4, 5, 6]]
    [matrix.flatten, 1, nil, "text"].each { |other| refute_operator matrix, :==, other }
  end

  def test_the_first_inplace_operand_that_fits_takes_the_result
    a = DFloat[1, 2]
    assert_predicate (DFloat[10, 20] - a.inplace) * 2, :inplace?
    assert_cells [18.0, 36.0], a
    NMath.sqrt((a / 2).inplace!.tap { a = _1 })
    assert_equal 3.0, a[0]
    narrow = Int32[1]
    assert_array DFloat, [1.5], narrow.inplace + 0.5
    assert_cells [1], narrow
  end

  def test_a_few_cells_give_what_many_do
    [Int8, UInt32, HFloat, SFloat].product(%i[+ - * / < >= eq], [2, 0.1, :array]) do |type, operator, other|
      few, many = [5, 500].map do |size|
        cells = type.new(size).seq(-2, 3)
        cells.public_send(operator, other == :array ? type.new(size).fill(7) : other)[0...5]
      end
      assert_array many.class, many.to_a, few
    end
  end

  def test_nmath_goes_by_its_arguments
    assert_array DFloat, [2.0], NMath.sqrt(Int32[4])
    assert_instance_of DFloat, NMath.atan2(SFloat[1], 2.0)
    assert_instance_of SFloat, SFloat::Math.atan2(SFloat[1], 2.0)
    assert_cells [Complex(0.0, 2.0)], NMath.sqrt([Complex(-4, 0)])
    assert_cells [1.0, Math.sin(2) / 2], NMath.sinc(DFloat[0, 2]), delta: 1e-15
    values = [0.0, -8.0, 5e-324, 0.3]
    assert_cells values.map { Math.frexp(_1) }.transpose, NMath.frexp(DFloat[*values]).map(&:to_a)
  end

  def test_products
    (NUMBERS + [RObject]).each do |type|
      assert_equal type[[14, 32], [32, 77]], matrix(type).dot(matrix(type).transpose)
      assert_equal type[6, 15], matrix(type).dot([1, 1, 1])
      assert_equal 11, type[1, 2].dot(type[3, 4])
    end
    assert_array DFloat, [1.0, 2.0, 3.0], Bit[1, 0].dot(matrix(DFloat))
    assert_raises(TypeError) { Bit[1, 0].dot(Bit[1, 1]) }
    assert_raises(NArray::ShapeError) { matrix.dot(matrix) }
    assert_cells [[31.0]], DFloat[[1, 2]].gemm([[3], [4]], DFloat[[3]], alpha: 2, beta: 3)
    assert_cells [[3, 4], [6, 8]], Int32[1, 2].outer([3, 4])
    assert_cells [[1, 2, 0, 0], [0, 0, 1, 2]], Int32.eye(2).kron(Int32[1, 2])
  end
end
