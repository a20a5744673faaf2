# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class CreationTest < Minitest::Test
  TYPES = %i[boolean int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 cmplx64 cmplx128].freeze

  def test_every_type_starts_as_zeros
    TYPES.each do |type|
      [CArray.public_send(type, 2, 3), CArray.new(type, [2, 3]), CArray.public_send(type).new(2, 3)].each do |array|
        assert_equal [type, [2, 3], 2, 6], [array.data_type, array.shape, array.ndim, array.elements]
        assert array.eq(0).all
      end
    end
  end

  def test_large_arrays_are_cleared_though_their_memory_is_reused
    3.times do
      array = CArray.float64(100_000)
      assert_equal 0, array.ne(0).count(true)
      array.fill(7)
      GC.start
    end
  end

  def test_types_have_several_names
    assert_equal %i[uint8 int16 int32 float32 float64 cmplx64 cmplx128],
                 %i[byte short int float double complex dcomplex].map { CArray.new(_1, [1]).data_type }
    assert_equal [:int16] * 3, ["int16", CA_INT16, CArray::Int16].map { CArray.new(_1, [1]).data_type }
    assert_raises(ArgumentError) { CArray.new(:int3, [1]) }
    assert_raises(CArray::DataTypeError) { CArray.new(:object, [1]) }
  end

  def test_limits
    assert_equal [-128, 127, (2**64) - 1], [CArray::Int8::MIN, CArray::Int8::MAX, CArray::UInt64::MAX]
    assert_equal CArray::Float32::MAX, CA_FLOAT32([Float::INFINITY]).nextafter(0)[0]
    assert_equal 1 + CArray::Float32::EPSILON, CA_FLOAT32([1]).nextafter(2)[0]
  end

  def test_a_block_runs_for_each_cell_only_if_it_has_parameters
    assert_cells [[0, 1, 2], [10, 11, 12]], CArray.int32(2, 3) { |i, j| (10 * i) + j }
    calls = 0
    assert_cells [1, 1, 1], CArray.int32(3) { calls += 1 }
    assert_cells [4, 5], CArray.int32(2) { [4, 5] }
    assert_cells [UNDEF, 1], CArray.int32(2) { |i| i.zero? ? UNDEF : i }
  end

  def test_nested_arrays
    assert_cells [[1.0, UNDEF], [0.5, 2.0**70]], CA_DOUBLE([[1, UNDEF], [1r / 2, 2**70]])
    assert_cells [[1, 2], [3, 4]], CA_INT([CA_INT([1, 2]), [3, 4]])
    assert_cells [(2**64) - 1], CA_UINT64([(2**64) - 1])
    assert_equal [2, 0], CA_INT([[], []]).shape
    [[[1], [2, 3]], [1, [2]], [[1], 2], [].tap { _1 << _1 }].each { |bad| assert_raises(ArgumentError) { CA_INT(bad) } }
  end

  def test_ranges_and_ruby_lists
    assert_cells [3, 2, 1], CA_INT(3..1)
    assert_cells [0.0, 0.5, 1.0], CA_DOUBLE(0..1, 0.5)
    assert_cells [1, 4], (1..5).step(3).to_ca
    assert_cells [1.0, 2.5], [1, 2.5].to_ca
    assert_raises(RangeError) { CA_INT(1..) }
  end

  def test_scalars
    scalar = CA_INT(5)
    assert_equal [CScalar, true, [1], 5, 5, [5]],
                 [scalar.class, scalar.scalar?, scalar.shape, scalar[], scalar[0], scalar.to_a]
    scalar[] = 6
    assert_equal [CScalar, 7], [(scalar + 1).class, (scalar + 1)[]]
    assert_equal 2.5, CScalar.double { 2.5 }[]
    assert_raises(IndexError) { scalar[1] }
  end

  def test_sequences
    assert_cells [[5, 3], [1, -1]], CArray.int8(2, 2).seq(5, -2)
    assert_cells [[0, 0], [1, 1]], CArray.int8(2, 2).seq!(axis: 0)
    assert_cells [0, 1, 1, 2], CArray.int32(4).seq(0.5, 0.5)
    assert_cells [0.0, 0.25, 0.5, 0.75], CArray.double(4).span(0...1)
    assert_cells [0.0, 0.5, 1.0], CArray.linspace(0, 1, 3)
    assert_cells [5, 3, 1], CArray.arange(5, 0, -2)
    assert_equal 10, CArray.arange(0.0, 1.0, 0.1).size
    assert_raises(RangeError) { CArray.uint8(2).seq(300) }
  end

  def test_constructors_in_the_manner_of_numpy
    assert_cells [[0, 1, 0], [0, 0, 1]], CArray::Int32.eye(2, 3, 1)
    assert_cells [[7, 7]], CArray.full([1, 2], 7)
    assert_cells [1.0, 1.0], CArray.ones(2)
    assert_equal %i[float64 int8], [CArray.empty(2, 2), CArray.empty(:int8, [2])].map(&:data_type)
    x, y = CArray.meshgrid(CA_INT([1, 2]), CA_INT([3, 4, 5]))
    assert_cells [[1, 2]] * 3, x
    assert_cells [[3, 3], [4, 4], [5, 5]], y
    assert_equal [[[0, 0], [1, 1]], [[0, 1], [0, 1]]], CArray.int8(2, 2).indices.map(&:to_a)
  end

  def test_copy_dup_and_to_ca
    array = CA_INT([1, 2, 3])
    view = array[1..]
    [array.dup, array.copy, view.copy].each { _1[0] = 0 }
    assert_cells [1, 2, 3], array
    view.dup[0] = 9
    assert_cells [1, 9, 3], array
    assert_same view, view.to_ca
  end

  def test_iteration
    array = CArray.int32(2, 2).seq!
    assert_equal [[0, 0, 0], [1, 0, 1], [2, 1, 0], [3, 1, 1]], array.each_with_index.to_a
    assert_equal [[0, 2, 1, 3], 4], [array.T.each.to_a, array.each.size]
    assert_equal 2, array.each { break _1 if _1 > 1 }
    assert_cells [[0, 2], [4, 6]], (array.copy.map_with_addr! { |cell, address| cell + address })
    array[array.gt(1)].map!(&:-@)
    assert_cells [[0.5, UNDEF], [-1.5, -2.5]], array.mask_eq(1).convert(:float64) { _1 + 0.5 }
  end

  def test_carray_is_provided_to_later_libraries
    assert_equal "[1]\n", run_ruby('require "raido/carray"; require "carray"; p CA_INT([1]).to_a')
  end
end
