# frozen_string_literal: true

require_relative "numo_helper"

class ReductionTest < NumoTest
  def test_axes_are_given_in_any_form
    [Int8, RObject].each do |type|
      cube = type.new(2, 2, 2).seq
      [cube.sum(0, 1), cube.sum(axis: [0, -2]), cube.sum(axis: 0..1), cube[:sum, :sum, true].sum].each do |sums|
        assert_cells [12, 16], sums
      end
      assert_cells [[[28]]], cube.sum(keepdims: true)
      assert_raises(NArray::DimensionError) { cube.sum(3) }
      assert_raises(NArray::ShapeError) { type[].sum }
    end
  end

  def test_result_types
    assert_array Int64, [200], Int8[[100, 100]].sum(axis: 1)
    assert_array Int8, [100, -56], Int8[100, 100].cumsum
    assert_array DFloat, [2.0, 5.0], matrix.mean(axis: 1)
    assert_array SFloat, [1.0, 1.0], matrix(SComplex).var(axis: 1)
    assert_array Int32, [2, 2], matrix.argmax(axis: 1)
  end

  def test_nan_true_makes_sums_skip_nans
    [DFloat, RObject].product(%i[sum prod mean var stddev rms]) do |type, name|
      assert_predicate type[1, NAN, 3].public_send(name), :nan?
      assert_equal DFloat[1, 3].public_send(name), type[1, NAN, 3].public_send(name, nan: true)
    end
    assert_equal 0.0, DFloat[NAN, NAN].var(nan: true)
    [DFloat, RObject].each { assert_cells [NAN, 1.0, 1.0, 3.0], _1[NAN, 1.0, NAN, 2.0].cumsum(nan: true) }
  end

  def test_nan_true_makes_extremes_see_nans
    [DFloat, RObject].each do |type|
      cells = type[2.0, NAN, 1.0, 4.0]
      assert_cells [1.0, 4.0, 3.0, 2, 3], %i[min max ptp argmin max_index].map { cells.public_send(_1) }
      assert_cells [NAN, NAN, NAN, 1, 1], %i[min max ptp argmin max_index].map { cells.public_send(_1, nan: true) }
    end
    assert_cells [2.0, NAN, NAN], [DFloat[1, NAN, 3].median, DFloat[1, NAN].median(nan: true), DFloat[NAN].median]
  end

  def test_index_results_are_flat_positions
    cube = Int32.new(2, 3, 4).seq * 7 % 11
    [0, 1, 2, [0, 2], [1, 2]].each do |axis|
      assert_equal cube.max(axis:), cube[cube.max_index(axis:)]
      assert_equal cube.sort(axis:), cube[cube.sort_index(axis:)]
    end
    assert_cells [[1, 0], [0, 1]], Int32[[5, 3], [1, 2]].argsort
  end

  def test_sorts_and_scans_span_all_cells_without_an_axis
    assert_cells [[1.0, 2.0], [3.0, NAN]], DFloat[[NAN, 3], [1, 2]].sort
    assert_cells [[1, 3, 6], [10, 15, 21]], matrix.cumsum
    assert_cells [1, 2, 3], Int32[3, 1, 2].tap { _1.inplace.sort }
  end

  def test_integer_medians_neither_round_nor_wrap
    assert_equal [(2**63) - 2, -2], [Int64[(2**63) - 1, (2**63) - 2].median, Int8[-3, -2].median]
  end

  def test_kahan_sum_keeps_small_terms
    assert_equal 1000.0, DFloat[1e17, *[1] * 1000, -1e17].kahan_sum
    assert_cells [INFINITY, NAN], [DFloat[INFINITY, 1].kahan_sum, DFloat[NAN, 1].kahan_sum]
    assert_equal 1.0, DFloat[NAN, 1].kahan_sum(nan: true)
  end

  def test_bincount
    assert_array UInt32, [[1, 1, 0, 0], [0, 0, 2, 0]], Int8[[0, 1], [2, 2]].bincount(minlength: 4)
    assert_array SFloat, [0.0, 0.75], Int32[1, 1].bincount(SFloat[0.5, 0.25])
    assert_raises(ArgumentError) { Int32[-1].bincount }
    assert_raises(RangeError) { UInt64[-1].bincount }
  end

  def test_statistics
    assert_cells [2.5, 3.5, 4.5], matrix.percentile(50, axis: 0)
    assert_cells [1, 2], Int32[1, 2, 4, 8].diff(2)
    assert_cells [[1.0, -2.0], [-2.0, 4.0]], DFloat[1, 2, 3].cov([6, 4, 2])
    assert_in_delta DFloat[1, 2, 2, 5].cov, DFloat[1, 2, 5].cov(fweights: [1, 2, 1]), 1e-14
  end
end
