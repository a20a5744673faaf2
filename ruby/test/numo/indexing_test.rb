# frozen_string_literal: true

require_relative "numo_helper"

class IndexingTest < NumoTest
  PICKS = {
    [1, true] => [4, 5, 6], [nil, -1] => [3, 6], [1..4] => [2, 3, 4, 5], [0, (0..).step(2)] => [1, 3],
    [0, 2.step(0, -1)] => [3, 2, 1], [:reverse, 0] => [4, 1], [false, 1] => [2, 5], [0, :new, ..1] => [[1, 2]],
    [[1, 0], [2, 0]] => [[6, 4], [3, 1]], [Int8[-1], 0] => [4], [Bit[0, 1], 1..] => [[5, 6]], [(1..2).each] => [2, 3],
    [Bit[[1, 0, 0], [0, 0, 1]]] => [1, 6], [0, 2..1] => [], [[]] => []
  }.freeze

  def test_every_subscript_gives_a_view_that_writes_through
    [Int32, RObject].product(PICKS.to_a) do |type, (subscripts, cells)|
      whole = matrix(type)
      assert_cells cells, whole[*subscripts]
      whole[*subscripts].fill(0)
      assert_equal 21 - cells.flatten.sum, whole.sum, subscripts.inspect
    end
  end

  def test_integers_give_numbers
    assert_equal [6, 4, 2], [matrix[1, 2], matrix[3], matrix[0, -2]]
    assert_cells [[6]], matrix.slice(1, 2)
    assert_cells [3, 4], matrix.at([0, 1], [2, 0])
  end

  def test_positions_of_several_axes_give_a_copy_and_can_be_assigned
    whole = matrix
    whole[Int32[[0], [5]]].fill(0)
    assert_equal matrix, whole
    whole[Int32[[0], [5]]] = 0
    assert_equal 14, whole.sum
  end

  def test_bad_subscripts_have_the_originals_errors
    [[6], [2, 0], [0, 0, 0], [[6]], [Int32[-7]], [:other, 0], ["0"], [false, false], [Bit[1], 0]].each do |subscripts|
      assert_raises(IndexError, subscripts.inspect) { matrix[*subscripts] }
    end
    [0..6, 6.., -7..].each { |range| assert_raises(RangeError) { matrix[range] } }
    assert_raises(ArgumentError) { matrix[(0..2).step(0.5)] }
    assert_raises(NArray::ShapeError) { DFloat[][true] }
    assert_raises(NArray::ShapeError) { matrix[Bit[1, 0]] }
  end

  def test_arrays_broadcast_when_stored_and_ruby_arrays_are_padded
    assert_cells [[7, 8, 9], [7, 8, 9]], matrix.store(DFloat[7.5, 8, 9])
    assert_cells [[7, 0, 0], [4, 5, 6]], matrix.tap { _1[0, true] = [7] }
    assert_cells [[1, 1, 2], [4, 4, 5]], matrix.tap { _1[true, 1..] = _1[true, ..1] }
    assert_raises(NArray::ShapeError) { matrix[0, true] = Int32[1, 2] }
  end

  def test_views_of_a_frozen_array_cannot_be_written
    [Int32, RObject].each do |type|
      whole = matrix(type)
      row = whole[0, true]
      whole.freeze
      [-> { row[0] = 0 }, -> { row.fill(0) }, -> { row.inplace + 1 }, -> { whole.reshape!(6) }].each do |change|
        assert_raises(RuntimeError, &change)
      end
      assert_equal matrix, whole
    end
  end

  def test_a_long_chain_of_gathers_stays_a_view
    whole = Int32.new(5).seq
    shuffled = whole
    1001.times { shuffled = shuffled[[1, 2, 3, 4, 0]] }
    assert_cells [1, 2, 3, 4, 0], shuffled
    shuffled[0] = 9
    assert_cells [0, 9, 2, 3, 4], whole
  end

  def test_views_outlive_a_freed_array
    whole = matrix
    row = whole[1, true]
    whole.free
    assert_cells [4, 5, 6], row
    assert_raises(RuntimeError) { whole.sum }
  end

  def test_rearranging_axes
    shapes = [[1, 0], [-1, -2], []].map { |axes| DFloat.new(2, 3, 4).transpose(*axes).shape }
    assert_equal [[3, 2, 4], [2, 4, 3], [4, 3, 2]], shapes
    assert_cells [[3, 2, 1], [6, 5, 4]], matrix.reverse(1)
    assert_cells [2, 6], matrix.diagonal(1)
    assert_cells [[3, 6], [2, 5], [1, 4]], matrix.rot90
    assert_raises(ArgumentError) { matrix.transpose(0, 0) }
    assert_raises(NArray::DimensionError) { matrix.swapaxes(0, 2) }
  end

  def test_reshape_copies
    whole = matrix
    assert_cells [[0, 0], [0, 0], [0, 0]], whole.reshape(nil, 2).fill(0)
    assert_equal matrix, whole
    [[4], [-1], [nil, nil], [0, true]].each { |shape| assert_raises(ArgumentError) { whole.reshape(*shape) } }
    assert_raises(StandardError) { whole.transpose.reshape!(6) }
  end

  def test_joining_and_splitting
    assert_array DFloat, [1.0, 2.5], NArray.concatenate([Int32[1], [2.5]])
    assert_array RObject, [[:a, 1], [:b, 2]], NArray.hstack([RObject[[:a], [:b]], Int32[[1], [2]]])
    assert_array Int32, [[1, 2]], Int32.vstack([RObject.new(0, 2), RObject[1, 2]])
    assert_raises(NArray::ShapeError) { RObject.vstack([[1], [2, 3]]) }
    assert_cells [[1, 3], [2, 4]], NArray.column_stack([Int32[1, 2], Int32[3, 4]])
    assert_cells [[[1, 2]]], NArray.dstack([Int32[1], Int32[2]])
    assert_cells [[0, 1], [2, 3], [4]], Int32.new(5).seq.split(3).map(&:to_a)
    assert_cells [[1, 9, 2, 3], [4, 9, 5, 6]], matrix.insert(1, 9, axis: 1)
    assert_cells [8, 1, 2, 7], Int32[1, 2].insert([-1, 0], [7, 8])
    assert_cells [[2], [5]], matrix.delete([0, 2], 1)
    assert_cells [[1, 2, 1, 2]], Int32[1, 2].tile(1, 2)
    assert_cells [[1, 1, 2, 2], [2, 2, 3]], [Int32[1, 2].repeat(2).to_a, Int32[1, 2, 3].repeat([0, 2, 1]).to_a]
    assert_raises(NArray::ShapeError) { NArray.vstack([matrix, Int32[1]]) }
  end

  def test_triangles
    assert_cells [[0, 2, 3], [0, 0, 6]], matrix.triu(1)
    assert_cells [[1, 0, 0], [4, 5, 0]], matrix.tap { _1.transpose.triu! }
    assert_cells [[0, 0], [7, 0]], Int32[7].diag(-1)
    assert_equal 6, matrix.trace
  end

  def test_empty_and_reversed_arrays_go_through_every_method_without_arguments
    arrays = [DFloat, Int8, DComplex, Bit, RObject].flat_map do |type|
      [-> { type.zeros(0) }, -> { type.zeros(2, 0) }, -> { type.new(2) }, -> { type.ones(2, 2).reverse }]
    end
    arrays.each do |make|
      (make.call.methods - Object.instance_methods - [:debug_info] + [:inspect]).each do |name|
        make.call.public_send(name)
      rescue StandardError => e
        refute_match(/fault in Raido/, e.message, name)
      end
    end
  end
end
