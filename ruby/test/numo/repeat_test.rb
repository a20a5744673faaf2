# frozen_string_literal: true

require_relative "numo_helper"

# A call on small arrays is repeated from a memo, and has to notice whatever has changed.
class RepeatTest < NumoTest
  def test_arguments_are_told_apart
    table = Int32.new(2, 3).seq
    2.times do
      assert_equal [15, [3, 5, 7], [3, 12]], [table.sum, table.sum(0).to_a, table.sum(axis: 1).to_a]
      assert_equal [[3], [12]], table.sum(axis: 1, keepdims: true).to_a
      assert_equal [[3, 5, 7], [3, 12]], [table[:sum, true].sum.to_a, table[true, :sum].sum.to_a]
      assert_equal [0, 5], table.minmax
      assert_equal [[0, 2, 4], [0, 4, 8]], [(table[0, true] << 1).to_a, (table[0, true] << 2).to_a]
    end
  end

  def test_each_view_is_read_where_it_lies
    cells = DFloat.new(8).seq
    assert_equal [1, 2, 3, 4], Array.new(4) { |first| cells[first..first + 2].mean }
    assert_equal [[2, 2], [3, 3]], Array.new(2) { |first| (cells[first..first + 1].reverse + cells[1..2]).to_a }
  end

  def test_fills_follow_their_numbers_and_shapes
    2.times do
      assert_cells [[0, 1], [5, 3], [0, 2]], [[], [5, -2], [0.5, 1.5]].map { Int32.new(2).seq(*_1).to_a }
      assert_cells [[1i, 2 + 1i], [3 + 0i, 3 + 1i]], [[1i, 2], [3, 1i]].map { DComplex.new(2).seq(*_1).to_a }
      assert_cells [[[0], [1]], [[0, 1]]], [[2, 1], [1, 2]].map { Int32.new(_1).seq.to_a }
      assert_cells [[2.0, 4.0], [3.0, 9.0]], [2, 3].map { DFloat.new(2).logseq(1, 1, _1).round.to_a }
      assert_cells [[[1, 0], [0, 1]], [[0, 0], [7, 0]]], [[], [7, -1]].map { Int8.new(2, 2).eye(*_1).to_a }
      assert_cells [[1, 0], [0, 1]], Bit.eye(2)
      assert_cells [0, 2, 0, 1], (Int32.zeros(4).tap { _1[[3, 1]].seq(1) })
      assert_raises(ArgumentError) { Int8.new(2, 2).eye(1, 2) }
      assert_raises(RuntimeError) { Int32.new(2).freeze.seq }
    end
  end

  def test_small_draws_continue_the_stream
    [[DFloat, :rand], [SFloat, :rand, 2, 5], [Int16, :rand, -9, 9], [DComplex, :rand_norm, 1i, 2]].each do |type, *draw|
      NArray.srand(7)
      few = Array.new(4) { type.new(3).public_send(*draw).to_a }
      NArray.srand(7)
      assert_equal type.new(2000).public_send(*draw)[0...12].to_a, few.flatten
    end
  end

  def test_inplace_operands_and_errors_are_not_skipped
    2.times do
      cells = DFloat[0, 0]
      assert_equal [[1, 1], [0, 0]], [NMath.exp(cells).to_a, cells.to_a]
      NMath.exp(cells.inplace)
      assert_equal [1, 1], cells.to_a
      assert_equal [2, 1], (Int16[4, 2] / Int32[2, 2]).to_a
      assert_raises(ZeroDivisionError) { Int16[4, 2] / Int32[2, 0] }
      assert_equal [3], Int8[-3].abs.to_a
      assert_raises(NArray::ValueError) { Int8[-128].abs }
    end
  end
end
