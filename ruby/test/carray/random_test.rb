# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class RandomTest < Minitest::Test
  def test_the_stream_is_xoshiro
    rng = CArray::Rng.new(seed: 0)
    assert_equal 0xE220A8397B1DCDAF, rng.state[0] % (2**64)
    rng.state[] = [1, 2, 3, 4]
    assert_equal [41_943_041, 58_720_359, 3_588_806_011_781_223], Array.new(3) { rng.bits }
  end

  def test_arrays_and_single_draws_continue_one_stream
    %i[random randomn].each do |name|
      rng = CArray::Rng.new(seed: -5)
      drawn = [*CArray.float64(3).public_send(name, rng:), rng.public_send(name), *CArray.float64(2).send(name, rng:)]
      copy = rng.dup
      assert_equal rng.bits, copy.bits
      rng.reset
      assert_equal Array.new(6) { rng.public_send(name) }, drawn
    end
  end

  def test_rubys_generators_give_their_own_numbers
    rng = Random.new(7)
    drawn = [*CArray.float64(3).random(rng:), *CArray.int8(40).random(-100..100, rng:), rng.rand]
    rng = Random.new(7)
    assert_equal [*Array.new(3) { rng.rand }, *Array.new(40) { rng.rand(-100..100) }, rng.rand], drawn
    srand 4
    assert_cells [Random.new(4).rand], CArray.float64(1).random
  end

  def test_ranges
    [nil, CArray::Rng.new].each do |rng|
      cells = CArray.int16(20, 50)
      reached = [[1..6], [1...6], [3], [-2, 2]].map { |bounds| cells.random(*bounds, rng:).minmax }
      assert_equal [[1, 6], [1, 5], [0, 2], [-2, 1]], reached
      assert_equal [7, 7], cells.random(7..7, rng:).minmax
      assert_operator CArray.uint64(99).random(2**64, rng:).max, :>, 2**62
      assert_equal 2, CArray.boolean(99).random(rng:).nunique
      assert_operator CArray.float32(999).random(1, 1 + (2.0**-22), rng:).max, :<, 1 + (2.0**-22)
    end
  end

  def test_normal_numbers
    [Random.new(1), CArray::Rng.new(seed: 1)].each do |rng|
      cells = CArray.cmplx64(20_001).randomn(rng:)
      moments = [cells.real, cells.imag, cells.real * cells.imag].flat_map { |part| [part.mean, part.variance] }
      assert_cells [0.0, 1.0] * 3, moments, delta: 0.06
    end
  end

  def test_filling_a_view_unmasks_it
    cells = CArray.float64(2, 3).fill(UNDEF)
    cells[nil, 1].random!(5, 6)
    assert_cells [[UNDEF, 5.0, UNDEF]] * 2, cells.floor
  end

  def test_shuffles
    rows = CArray.int32(30, 2).seq!
    shuffled = rows.shuffle(axis: 0, rng: CArray::Rng.new(seed: 2))
    refute_equal rows, shuffled
    assert_equal rows.to_a, shuffled.to_a.sort
    assert_equal rows.flatten, rows.shuffle.sort
  end

  def test_bad_arguments
    cells = CArray.int8(2)
    [[], [3, 3], [1..2, 3], [1..]].each { |bounds| assert_raises(ArgumentError) { cells.random!(*bounds) } }
    assert_raises(RangeError) { cells.random!(0..128) }
    assert_raises(TypeError) { cells.random!(2.5) }
    assert_raises(TypeError) { cells.random!(2, rng: 1) }
    assert_raises(CArray::DataTypeError) { cells.randomn! }
    assert_raises(TypeError) { CArray::Rng.allocate.random }
  end
end
