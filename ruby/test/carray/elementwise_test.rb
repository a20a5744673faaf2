# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class ElementwiseTest < Minitest::Test
  NAN = Float::NAN

  def one(type) = CArray.new(type, [1]).fill(1)

  def test_promotion_goes_by_types
    {
      %i[int8 uint8] => :uint8, %i[int16 uint8] => :int16, %i[int64 float32] => :float32, %i[boolean boolean] => :int64,
      %i[float64 cmplx64] => :cmplx64, %i[boolean int8] => :int8
    }.each do |(left, right), type|
      assert_equal [type, type], [(one(left) + one(right)).data_type, (one(right) * one(left)).data_type]
    end
    { [:int8, 1] => :int8, [:int8, 0.5] => :float64, [:float32, 0.1] => :float32, [:boolean, 2] => :int64,
      [:int8, CA_INT64(9)] => :int8, [:int8, CA_FLOAT32(1)] => :float32, [:float32, 1i] => :cmplx128 }
      .each do |(type, scalar), result|
        types = [(one(type) + scalar).data_type, (scalar - one(type)).data_type, CArray.result_type(type, scalar)]
        assert_equal [result] * 3, types
      end
  end

  def test_integers_wrap_but_scalars_have_to_fit
    assert_cells [-56], CA_INT8([100]) + 100
    [-> { CA_INT8([1]) + 300 }, -> { 300 + CA_INT8([1]) }, -> { CA_UINT8([1]) * CA_INT(-1) }]
      .each { assert_raises(RangeError, &_1) }
  end

  def test_comparisons_go_by_value
    assert_cells [true], CA_INT8([-1]).lt(CA_UINT8([1]))
    assert_cells [true], CA_INT64([-1]) < CA_UINT64([2**63])
    assert_cells [true], 300 > CA_INT8([1]) # rubocop:disable Style/YodaCondition
    assert_cells [true], CA_INT8([1]) < 2**80
    assert_cells [false], CA_INT([16_777_217]).eq(CA_FLOAT32([16_777_216]))
    assert_cells [true], CA_FLOAT32([0.1]).eq(0.1)
    assert_cells [-1, 0, 1], CA_INT([1, 2, 3]).cmp(2)
  end

  def test_broadcasting_is_strict
    grid = CArray.int32(2, 3).seq!
    assert_cells [[10, 11, 12], [23, 24, 25]], grid + CA_INT([[10], [20]])
    assert_cells [[1, 3, 5], [4, 6, 8]], grid + [[1, 2, 3]]
    [[3], [1], [6], [3, 2]].each do |shape|
      assert_includes assert_raises(ArgumentError) { grid + CArray.int32(*shape) }.message, "[2, 3] and #{shape}"
    end
    assert_raises(RuntimeError) { grid[[0], nil].add!(grid) }
    assert_raises(TypeError) { grid.add("1") }
  end

  def test_integer_operations_agree_with_ruby
    random = Random.new(1)
    { int8: 8, int64: 64 }.each do |type, bits|
      half = 2**(bits - 1)
      left = [-half, half - 1] + Array.new(60) { random.rand(-half...half) }
      right = [-1, 1] + Array.new(60) { [*-70..-1, *1..70].sample(random:) }
      %i[+ - * / % & | ^ << >>].each do |operator|
        expected = left.zip(right).map { |a, b| ((a.public_send(operator, b) + half) % (2 * half)) - half }
        arrays = [left, right].map { CArray.new(type, [left.size]).fill(_1) }
        assert_equal expected, arrays[0].public_send(operator, arrays[1]).to_a, "#{type} #{operator}"
        assert_equal expected[5], arrays[0].public_send(operator, right[5])[5]
      end
    end
  end

  def test_short_and_long_arrays_agree
    operators = %i[+ - * / % < <= > >= eq ne add! sub! mul! div!]
    %i[int16 int32 uint64 float32 float64].product(operators) do |type, operator|
      long = CArray.new(type, [200]).seq!(1, 3)
      [->(a) { a.reverse.copy.fill(7) }, ->(_) { 7 }].each do |other|
        results = [long, long[0...40]].map { |a| a.copy.public_send(operator, other.call(a)) }
        assert_equal results[0][0...40], results[1], "#{type} #{operator}"
      end
    end
  end

  def test_division
    assert_equal [[-3], [3]], CA_INT([-9]).divmod(4).map(&:to_a)
    assert_equal [[-3.0], [1.5]], CA_DOUBLE([-4.5]).divmod(2).map(&:to_a)
    assert_cells [-1], CA_INT([-9]).fmod(4)
    assert_cells [-1, 1], CA_INT([-2, 1]).rcp
    assert_cells [Float::INFINITY, NAN], CA_DOUBLE([1, 0]) / 0
    %i[/ % fmod].each { |operator| assert_raises(ZeroDivisionError) { CA_INT([1]).public_send(operator, 0) } }
  end

  def test_powers
    assert_cells [0, 1, -1], CA_INT([3, 1, -1])**-1
    assert_cells [243.0, 0.03125], CA_DOUBLE([3, 0.5])**5
    assert_cells [1, 8], 2**CA_INT([0, 3])
    assert_cells [(3**300) % 256], CA_UINT8([3])**300
    assert_cells [Complex(-1.0, 0.0)], CA_DCOMPLEX([1i])**2
  end

  def test_functions_agree_with_math
    inputs = [0.125, 0.5, 0.875]
    %i[sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh atanh].each do |name|
      expected = inputs.map { Math.public_send(name, _1) }
      assert_cells expected, CA_DOUBLE(inputs).public_send(name), delta: 1e-15
      assert_cells expected, CA_FLOAT32(inputs).public_send(:"#{name}!"), delta: 1e-6
    end
    assert_cells [5.0], CA_INT8([3]).hypot(4)
    assert_cells [[7], [5]], CA_INT([[2], [2]]).fma(3, CA_INT([[1], [-1]]))
  end

  def test_rounding_agrees_with_ruby
    floats = [2.5, -2.5, 0.285, 1.005, 1234.5678, -15.0, 1e300, 0.0]
    [1, 2, 400].each { |digits| assert_cells floats.map { _1.round(digits) }, CA_DOUBLE(floats).round(digits) }
    assert_cells [3.0, -3.0], CA_DOUBLE([2.5, -2.5]).round
    assert_cells [1200.0, -100.0], CA_DOUBLE([1234.5, -50]).round(-2)
    integers = [15, -15, 14, -1_250_049]
    [2, -1, -2, -30].each { |digits| assert_cells integers.map { _1.round(digits) }, CA_INT(integers).round(digits) }
  end

  def test_angles
    assert_cells [180.0, 180.0, -170.0], CA_DOUBLE([-180, 540, 190]).deg_180
    assert_cells [0.0, 0.0, 350.0], CA_DOUBLE([360, -1e-20, -10]).deg_360
  end

  def test_extremes_and_clipping
    assert_cells [NAN, 2.0], CA_DOUBLE([NAN, 1]).maximum(2)
    assert_cells [2.0, 2.0], CA_DOUBLE([NAN, 1]).pmax(2)
    assert_cells [0.0, NAN, 1.0], CA_DOUBLE([-1, NAN, 2]).clip(0, 1)
    assert_cells [UNDEF, 5], CA_INT([-1, 5]).clip(0, nil, UNDEF)
    assert_cells [0, 0, 255], CA_DOUBLE([-1, NAN, 1e9]).clip_uint8
    [[1, 0], [1, 0.5], [UNDEF, 1], [nil, nil]].each do |bounds|
      assert_raises(ArgumentError) do
        one(:int8).clip(*bounds)
      end
    end
  end

  def test_bang_forms_keep_type_and_shape
    array = CA_INT([1, 2, 3, 4])
    assert_same array, array.mul!(1.5)
    assert_cells [1, 3, 4, 6], array
    array[1..].add!(array[..-2])
    assert_cells [1, 4, 7, 10], array
    assert_raises(ZeroDivisionError) { array.div!(CA_INT([1, 2, 0, 1])) }
    assert_cells [1, 4, 7, 10], array
  end

  def test_conversions
    assert_cells [44, -1], CA_INT([300, -1]).int8
    assert_cells [1, UNDEF, UNDEF, -128], CA_DOUBLE([1.9, NAN, 128, -128.5]).int8
    assert_cells [UNDEF, -2**63], CA_DOUBLE([2.0**63, -2.0**63]).int64
    refute_predicate CA_DOUBLE([1.5]).int32, :has_mask?
    assert_raises(RangeError) { CA_INT([2]).boolean }
    assert_raises(CArray::DataTypeError) { CA_DCOMPLEX([1]).float64 }
  end

  def test_whole_arrays_compare_once
    array = CA_DOUBLE([0.0, NAN, UNDEF])
    assert_equal [array, array.hash], [array.copy, array.copy.hash]
    assert array.eql?(array.copy)
    assert_equal [true, false], [array == -array, array.eql?(-array)]
    [array.float32, array.strip_mask(0), array[:_, nil], 0].each { refute_equal array, _1 }
  end

  def test_tolerances
    assert_cells [true, false], CA_DOUBLE([0.1 + 0.2, 0.31]).feq(0.3)
    assert_cells [true, false], CA_DOUBLE([100.5, 102]).is_close(100, 1)
    assert_cells [true, false], CA_DOUBLE([100.5, Float::INFINITY]).is_equiv(100, 0.01)
  end

  def test_choices
    x = CA_INT([-4, 0, 9, UNDEF])
    assert_cells [0.5, 0.5, 9.0, UNDEF], x.gt(0).then_else(x, 0.5)
    assert_cells [4.0, 0.0, 3.0, UNDEF], x.conditional(x > 0, :sqrt.to_proc, :abs.to_proc)
    assert_cells [-1, 7, 1, UNDEF], CArray.select([x < 0, x > 0], [-1, 1], default: 7)
    assert_cells [5, 0], CA_INT([1, 0]).choose([0, CA_INT([5, 6])])
    assert_cells [0, 0, 9, UNDEF], x.replace_where(x < 0, 0)
    assert_cells [false, true, false, UNDEF], x.is_between(0...9)
  end
end
