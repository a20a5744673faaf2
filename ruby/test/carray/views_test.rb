# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class ViewsTest < Minitest::Test
  VIEWS = {
    ->(a) { a.T.reshape(2, -1) } => [[0, 3, 1], [4, 2, 5]],
    ->(a) { a.reverse } => [[5, 4, 3], [2, 1, 0]],
    ->(a) { a.flip(-1) } => [[2, 1, 0], [5, 4, 3]],
    ->(a) { a.diagonal(1) } => [1, 5],
    ->(a) { a.insert_axis(0, -1).drop_axis.dim_view(1) } => [[0, 3], [1, 4], [2, 5]],
    ->(a) { a.split(axis: 1).last } => [2, 5],
    ->(a) { a.as_strided(shape: [2, 2], strides: [4, -8], offset: 8) } => [[2, 0], [3, 1]],
    ->(a) { a.sliding_windows(2, 2)[0, 1, :~] } => [[1, 2], [4, 5]],
    ->(a) { a.T.unfold(2)[1, :~] } => [[1, 4], [2, 5]],
    ->(a) { a.block_view(1, 3)[1, 0, :~] } => [[3, 4, 5]],
    ->(a) { a.roll(0, 1) } => [[2, 0, 1], [5, 3, 4]],
    ->(a) { a[0, nil].tile(2) } => [0, 1, 2, 0, 1, 2],
    ->(a) { a.window(-1..0, 2..3, bounds: :nearest) } => [[2, 2], [2, 2]],
    ->(a) { a.window(0..0, -1..0, bounds: :ruby) } => [[2, 0]],
    ->(a) { a[a > 1][CA_INT([3, 0])] } => [5, 2]
  }.freeze

  def setup = @grid = CArray.int32(2, 3).seq!

  def test_views_share_values_and_mask
    VIEWS.each do |make, cells|
      parent = @grid.copy
      view = make.call(parent)
      assert_cells cells, view
      view[0] = UNDEF
      assert_same UNDEF, parent[cells.flatten.first]
      parent[] = 9
      assert_equal [9], view.to_a.flatten.uniq
      assert_same parent, view.root_array
    end
  end

  def test_views_of_a_lazy_array_are_lazy
    VIEWS.each do |make, cells|
      parent = @grid.copy
      view = make.call(parent.lazy + 0)
      assert_cells cells, view
      parent[] = 9
      assert_equal [[9], true], [view.to_a.flatten.uniq, view.read_only?]
    end
  end

  def test_classes
    views = [@grid[0, nil], @grid.T, @grid.reshape(6), @grid[nil], @grid[@grid > 1], @grid.shift(1, 0), @grid.as_int8]
    assert_equal [CABlock, CATranspose, CAStride, CARefer, CASelect, CAShift, CAFake], views.map(&:class)
    assert_equal [true, false], [@grid.entity?, views.any?(&:entity?)]
  end

  def test_padded_views
    assert_cells [[9, 0, 1], [9, 3, 4]], @grid.shift(0, 1, fill_value: 9)
    assert_cells [[UNDEF, 0, 1], [UNDEF, 3, 4]], @grid.lag(axis: 1)
    assert_cells [[5, UNDEF]], @grid.window(1, 2..3, fill_value: UNDEF)
    assert_raises(IndexError) { @grid.window(0..2, 0..0, bounds: :strict) }
    assert_raises(TypeError) { @grid.shift(1.0, 0) }
  end

  def test_repetition
    assert_cells [0, 0, 1, 1], @grid[0, 0..1].repeat(2)
    assert_cells [[0, 2, 2], [3, 5, 5]], @grid.repeat([1, 0, 2], axis: 1)
    assert_cells [[3, 4, 5]] * 2, @grid[[1], nil].broadcast_to(2, 3)
    assert_cells [[4, 4]], CA_INT(4).broadcast_to(1, 2)
    assert_equal [1, 2, 1, 3], @grid.broadcast_to(1, 2, 1, 3).shape
    assert_raises(RuntimeError) { @grid.broadcast_to(2, 2, 3) }
    assert_raises(ArgumentError) { @grid.broadcast_to(-2, 3) }
  end

  def test_strides_stay_within_the_array
    assert_raises(IndexError) { @grid.as_strided(shape: [7], strides: [4]) }
    assert_raises(IndexError) { @grid.as_strided(shape: [2], strides: [-4]) }
  end

  def test_converting_views
    @grid.as_float64[0, 0..1] = [5.7, -5.7]
    assert_cells [5, -5, 2], @grid[0, nil]
    complex = CArray.cmplx64(2)
    complex.real = 1
    complex.imag[1] = 2
    assert_cells [Complex(1.0, 0.0), Complex(1.0, 2.0)], complex
  end

  def test_frozen_and_read_only_arrays
    assert_raises(FrozenError) { @grid.copy.freeze[0] = 1 }
    [@grid.copy.freeze.T, @grid.copy.set_read_only_flag, @grid.lazy].each do |array|
      assert_predicate array, :read_only?
      [-> { array[0] = 1 }, -> { array.fill(1) }, -> { array.add!(1) }, -> { array.seq! }, -> { array.mask = 1 }]
        .each { assert_raises(RuntimeError, &_1) }
      refute_predicate array.copy, :read_only?
    end
  end

  def test_joins
    assert_cells [-1, 255], CArray.concatenate([CA_INT8([-1]), CA_UINT8([255])])
    assert_cells [[1.0, 0.5], [2.0, UNDEF]], CArray.tabulate([CA_INT([1, 2]), CA_DOUBLE([0.5, UNDEF])])
    tiles = [[[1, 2]], [[3]], [[4, 5], [6, 7]], [[8], [9]]].map { CA_INT(_1) }
    assert_cells [[1, 2, 3], [4, 5, 8], [6, 7, 9]], CArray.mosaic(tiles, [2, 2])
    assert_equal @grid, CArray.stack(@grid.split(axis: 1), axis: -1)
    assert_raises(RuntimeError) { CArray.meld(@grid, @grid)[0] = 1 }
    assert_raises(ArgumentError) { CArray.concatenate([@grid, @grid.T]) }
  end

  def test_edits
    assert_cells [[0, 3, 4], [0, 0, 0]], CArray.int32(2, 3).paste([-1, 1], @grid)
    assert_cells [[5, 9], [9, 9]], @grid.crop([1, 2], CArray.int32(2, 2) { 9 })
    assert_cells [[7, 0, 1, 2]], @grid.resize(1, -4, fill_value: 7)
    assert_cells [[0, 8, 1, 2], [3, 8, 4, 5]], @grid.insert_block([0, 1], [0, 1]) { 8 }
    assert_cells [[3, 5]], @grid.delete_block([0, 1], [1, 1])
  end
end
