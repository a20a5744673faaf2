# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class IndexingTest < Minitest::Test
  def setup
    @grid = CArray.int32(3, 4).seq!
    @line = CArray.int32(6).seq!
  end

  def test_single_cells
    assert_equal [6, 11, 5, 11, 6, 6], [@grid[1, 2], @grid[-1, -1], @grid[5], @grid[-1], @grid[1.0, 2], @grid[1, :~, 2]]
    assert_equal 4, @grid.T[1]
    [[3, 0], [0, -5], [12], [0, 0, 0], [1.5, 0], [2**70, 0], ["1", 0], %i[~ ~]].each do |keys|
      assert_raises(IndexError, keys.inspect) { @grid[*keys] }
    end
  end

  def test_runs
    {
      1..3 => [1, 2, 3], 1...3 => [1, 2], 4..1 => [4, 3, 2, 1], 4...1 => [4, 3, 2], (-2..) => [4, 5], (..1) => [0, 1],
      2...2 => [], (6..) => [], 0...-1 => [0, 1, 2, 3, 4], (0..5).step(2) => [0, 2, 4], 5.step(0, -2) => [5, 3, 1],
      (0..4).step(-1) => [], [2] => [2], [1, 3] => [1, 2, 3], [5, 2, -3] => [5, 2], [nil, 3] => [0, 3],
      [nil, -4] => [5, 1], [1..4, 2] => [1, 3], [3, 0] => []
    }.each { |key, cells| assert_equal cells, @line[key].to_a, key.inspect }
    [0..6, -7..0, [4, 3], [0, -1], [0, 1, 2, 3], []].each do |key|
      assert_raises(IndexError, key.inspect) do
        @line[key]
      end
    end
    assert_raises(ArgumentError) { @line[[0, 2, 0]] }
  end

  def test_sigils
    assert_cells [1, 5, 9], @grid[:~, 1]
    assert_cells [4, 5, 6, 7], @grid[1, false]
    assert_equal [[3, 1, 4], [12], [3, 4]], [@grid[nil, :_, nil].shape, @grid[nil].shape, @grid[].shape]
    assert_cells [[0, 0], [1, 1]], @line[0..1][:%, 2]
    assert_raises(RuntimeError) { @line[2, :%][0, 0] = 1 }
  end

  def test_selections
    assert_cells [9, 10, 11], @grid[@grid > 8]
    assert_cells [0, 1], @grid[:lt, 2]
    assert_cells [[8, 9]], @grid[CA_BOOLEAN([0, 0, 1]), 0..1]
    assert_cells [0], @line[CA_BOOLEAN([1, UNDEF, 0, 0, 0, 0])]
    assert_raises(ArgumentError) { @grid[CArray.boolean(4, 3)] }
    assert_raises(NoMethodError) { @grid[:puts] }
  end

  def test_index_arrays
    assert_cells [[11, 0], [UNDEF, 5]], @grid[CA_INT([[-1, 0], [UNDEF, 5]])]
    assert_cells [[1, 3], [9, 11]], @grid[CA_INT([0, 2]), CA_INT([1, 3])]
    assert_cells [9, 1], @grid[CA_INT([2, 0]), 1]
    assert_raises(IndexError) { @line[CA_INT([6])] }
    assert_raises(IndexError) { @line[CA_DOUBLE([1])] }
  end

  def test_every_form_writes_the_cells_that_it_reads
    [[1, 2], [7], [nil, 1], [2..0, [0, 2, 2]], [@grid > 6], [:eq, 3], [CA_INT([[1, 8]])], [CA_INT([2]), nil],
     []].each do |keys|
      [-1, UNDEF].each do |value|
        written = @grid.copy.tap { _1[*keys] = value }
        picked = Array(@grid[*keys]).flatten
        assert_equal (0..11).map { picked.include?(_1) ? value : _1 }, written.to_a.flatten, keys.inspect
      end
    end
  end

  def test_shapes_of_assignments
    @grid[] = CArray.int32(12).seq(1)
    assert_equal 12, @grid[2, 3]
    @grid[] = CA_INT([[7, 8, 9, 10]])
    assert_cells [7, 7, 7], @grid[nil, 0]
    @grid[nil, 0] = [[1], [2], [3]]
    assert_cells [1, 2, 3], @grid[nil, 0]
    [[4, 3], [4], [2, 3, 4]].each do |shape|
      assert_includes assert_raises(RuntimeError) { @grid[] = CArray.int32(*shape) }.message, "[3, 4] <- #{shape}"
    end
  end

  def test_an_overlapping_source_is_read_as_it_was
    @line[1..] = @line[..-2]
    assert_cells [0, 0, 1, 2, 3, 4], @line
    @line[] = @line.flip(0)
    assert_cells [4, 3, 2, 1, 0, 0], @line
  end

  def test_stores_are_checked
    bytes = CArray.int8(2)
    { 128 => RangeError, 2**200 => RangeError, 200.0 => RangeError, Float::NAN => FloatDomainError, 1i => RangeError,
      nil => CArray::DataTypeError, :one => CArray::DataTypeError }.each do |value, error|
      assert_raises(error) { bytes[0] = value }
      assert_raises(error) { bytes[nil] = value }
      assert_raises(error) { bytes[] = [1, value] }
    end
    assert_raises(FloatDomainError) { bytes[] = CA_DOUBLE([1, Float::INFINITY]) }
    assert_raises(RangeError) { bytes.as_float64[0] = 1e3 }
    assert_raises(CArray::DataTypeError) { CArray.boolean(1)[0] = 2 }
    assert_cells [0, 0], bytes
    bytes[] = CA_DOUBLE([-128.9, 127.9])
    assert_cells [-128, 127], bytes
  end

  def test_taking_and_putting
    assert_cells [[3], [4], [9]], @grid.take_along_axis(CA_INT([[3], [0], [1]]), axis: 1)
    assert_cells [[0, 9, 2, 11]], @grid.axis2addr(CA_INT([[0, 2, 0, -1]]))
    assert_cells [1, 11], @grid.gather_nd(CA_INT([[0, 1], [2, 3]]))
    assert_cells [2, 10], @grid.gather_nd([CA_INT([0, 2]), 2])
    assert_cells [[4, 5, 6, 7]], @grid.gather_nd(CA_INT([[1]]))
    assert_cells [-1, 5, 9], @line.project(CA_INT([-3, 5, 6]), -1, 9)
    assert_cells [UNDEF, 2], @line.project(CA_INT([8, 2]))
    assert_cells [0, 7, 2, 3], @grid.put_nd([CA_INT([0]), CA_INT([1])], 7)[0, nil]
  end

  def test_scatters_count_every_value
    assert_cells [11, 1, 4], CA_INT([0, 1, 2]).scatter_add!([0, 2, 0], CA_INT([5, 2, 6]))
    assert_cells [254, 1], CA_UINT8([0, 1]).scatter_sub!([0, 0], 1)
    assert_cells [2.0, 1.0], CA_DOUBLE([Float::NAN, 1]).scatter_min!([0, 0, 1], CA_DOUBLE([2, 3, Float::NAN]))
    assert_cells [6, 0], CA_INT([0, 0]).scatter_replace!([0, 0], CA_INT([5, 6]))
    [[-1], [6]].each { |addresses| assert_raises(IndexError) { @line.scatter_add!(addresses, 1) } }
  end

  def test_addresses
    assert_equal [[1, 2], 6], [@grid.addr2index(6), @grid.index2addr(1, 2)]
    assert_equal [[0, 2], [1, 3]], @grid.addr2index(CA_INT([1, 11])).map(&:to_a)
    assert_cells [7, 8], @grid.is_between(7, 8).where
    assert_raises(IndexError) { @grid.index2addr(3, 0) }
    @grid.elem_swap([0, 0], 11).elem_incr(1)
    assert_equal [11, 2, 0], [0, 1, [2, 3]].map { @grid.elem_fetch(_1) }
  end
end
