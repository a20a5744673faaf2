# frozen_string_literal: true

require_relative "numo_helper"

class ConstructionTest < NumoTest
  def test_literals_choose_the_narrowest_usual_class
    { [true, nil] => Bit, [1, 2] => Int32, [2**31] => Int64, [1, 2.5] => DFloat, [1i] => DComplex, [1, "a"] => RObject,
      [1r] => RObject, [2**70] => RObject, [SFloat[1], SFloat[2]] => SFloat, [] => Int32 }.each do |items, type|
      assert_instance_of type, NArray[*items], items.inspect
    end
  end

  def test_ranges_are_spelled_out_and_short_rows_padded
    assert_cells [9, 0, 1, 4, 6], Int32[9, 0...2, (4..6).step(2)]
    assert_cells [[1, 2], [3, 0], [4, 0]], Int32[[1, 2], [3], 4]
    assert_cells [[1.0, 2.0], [3.0, 4.0]], DFloat[Int8[1, 2], SFloat[3, 4]]
    assert_cells [[1.0, 2.0], [3.0, 0.0]], DFloat[RObject[1, 2], RObject[3]]
    assert_raises(RangeError) { Int32[1..] }
  end

  def test_an_array_that_contains_itself_is_refused
    rows = [1].tap { _1 << _1 }
    [DFloat, NArray, RObject].each { |type| assert_raises(ArgumentError) { type.cast(rows) } }
  end

  def test_numbers_wrap_within_an_int_and_raise_beyond_it
    assert_cells [44, -1, 1], Int8[300, 255, 1.9]
    assert_cells [(2**64) - 1], UInt64[-1]
    assert_cells [44, 255], UInt8.cast(DFloat[300, -1])
    [2**31, NAN, 1i].each { |number| assert_raises(RangeError) { Int32[number] } }
    assert_raises(TypeError) { DFloat["1"] }
    assert_cells [NAN], DFloat[nil]
  end

  def test_cast_keeps_its_own_class_and_refuses_to_drop_imaginary_parts
    array = DFloat[1]
    assert_same array, DFloat.cast(array)
    assert_same array, NArray.cast(array)
    assert_cells [1, 2], NArray.cast([1, 2].each)
    assert_raises(NArray::CastError) { DFloat.cast(DComplex[1]) }
    assert_raises(NArray::CastError) { DFloat.cast("1") }
  end

  def test_an_array_that_is_not_filled_cannot_be_read_and_shows_no_old_memory
    (NUMBERS + [RObject]).each do |type|
      %i[to_a sum dup -@].each { |name| assert_raises(RuntimeError) { type.new(3).public_send(name) } }
      assert_raises(RuntimeError) { type.new(3)[0] }
    end
    DFloat.new(64).fill(7).free
    assert_equal [1.0] + ([0.0] * 63), DFloat.new(64).tap { _1[0] = 1 }.to_a
  end

  def test_sizes_are_checked
    assert_raises(ArgumentError) { DFloat.new(-1) }
    assert_raises(RangeError) { DFloat.new(2**32, 2**32) }
    assert_raises(NoMemoryError) { DFloat.zeros(2**50) }
    assert_raises(NArray::DimensionError) { DFloat.new(*[1] * 17) }
    assert_raises(TypeError) { NArray.new(1) }
  end

  def test_sequences
    assert_cells [254, 255, 0], UInt8.new(3).seq(-2)
    assert_cells [0, 1, 1], Int32.new(3).seq(0.5, 0.5)
    assert_cells [(2**62) + 1, (2**62) + 2], Int64.new(2).seq((2**62) + 1)
    assert_cells [0.0, 0.5, 1.0], DFloat.linspace(0, 1, 3)
    assert_cells [1.0, 10.0, 100.0], SFloat.logspace(0, 2, 3)
    assert_cells [[0, 7, 0], [0, 0, 7]], Int8.new(2, 3).eye(7, 1)
  end

  def test_random_fills_repeat_and_stay_within_bounds
    NArray.srand(5)
    whole = DFloat.new(8).rand.to_a
    NArray.srand(5)
    assert_equal whole, DFloat.new(3).rand.to_a + DFloat.new(5).rand.to_a
    assert_equal [-2, 2], Int8.new(999).rand(-2, 3).minmax
    assert_operator HFloat.new(9999).rand(1, 2).max, :<, 2
    normal = DFloat.new(40_000).rand_norm(3, 2)
    assert_cells [3.0, 2.0], [normal.mean, normal.stddev], delta: 0.05
    assert_raises(ArgumentError) { Int32.new(1).rand(3, 3) }
  end

  class Tagged < DFloat
    attr_accessor :tag
  end

  def test_subclasses_work_like_their_parents
    array = Tagged[1, 2].tap { _1.tag = :kept }
    [array.dup, array[0..1], Tagged.zeros(2), Marshal.load(Marshal.dump(array))].each { assert_instance_of Tagged, _1 }
    assert_equal :kept, array.clone.tag
    assert_array DFloat, [2.0, 4.0], array + array
  end

  def test_the_originals_file_names_load_ours
    assert_equal "Numo::DFloat Cumo::DFloat", run_ruby(<<~RUBY, env: { "RAIDO_DEVICE" => "cpu" })
      require "raido/numo"
      Dir.mkdir("numo")
      File.write("numo/narray.rb", "raise 'the original'")
      $LOAD_PATH.unshift(Dir.pwd)
      %w[numo/narray numo/narray/alt numo/linalg cumo cumo/narray].each { require _1 }
      print Numo::DFloat, " ", Cumo::DFloat
    RUBY
  end
end
