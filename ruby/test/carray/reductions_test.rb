# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class ReductionsTest < Minitest::Test
  def test_a_repeated_reduction_notices_masks_and_keywords
    cells = CA_INT32([[1, 2], [3, 4]])
    2.times { assert_equal [10, [1, 4]], [cells.sum, cells.minmax] }
    cells[1, nil] = UNDEF
    2.times do
      assert_equal [3, [1, 2]], [cells.sum, cells.minmax]
      assert_equal [1.5, UNDEF], cells.mean(axis: 1).to_a
      assert_equal [1.5, 9], cells.mean(axis: 1, fill_value: 9).to_a
    end
  end

  NAN = Float::NAN

  def gaps = CA_INT16([[4, UNDEF, -2, 4], [UNDEF, UNDEF, UNDEF, UNDEF], [UNDEF, 9, UNDEF, UNDEF]])

  def test_result_types
    bytes = CA_UINT8([[200, 100]])
    types = %i[sum prod mean variance stddevp median accumulate min count min_index].map do |name|
      bytes.public_send(name, axis: 1).data_type
    end
    assert_equal [*[:float64] * 6, :uint8, :uint8, :int64, :int64], types
    assert_cells [300.0, 44, 200], [bytes.sum, bytes.accumulate, bytes.max]
    assert_cells [2, 0.5, 1], (%i[sum mean max].map { |name| CA_BOOLEAN([1, 0, 0, 1]).public_send(name) })
    assert_cells [Complex(2, 1), 2.5], (%i[mean variance].map { |name| CA_CMPLX64([1 + 0.5i, 3 + 1.5i]).send(name) })
    assert_equal 16_777_217.0, CA_FLOAT32([2**24, 1]).sum
  end

  def test_too_few_cells
    assert_cells [6.0, 0.0, 9.0], gaps.sum(axis: 1)
    assert_cells [-32.0, 1.0, 9.0], gaps.prod(axis: -1)
    assert_cells [-2, UNDEF, 9], gaps.min(axis: 1)
    assert_cells [12.0, UNDEF, UNDEF], gaps.variance(axis: 1)
    assert_cells [8.0, UNDEF, 0.0], gaps.variancep(axis: 1)
    assert_cells [6.0, -1.0, -1.0], gaps.sum(axis: 1, min_count: 2, fill_value: -1)
    assert_cells [[4.0], [UNDEF], [9.0]], gaps.median(axis: 1, keep_axis: true)
    assert_cells [UNDEF, UNDEF], CArray.int8(2, 0).max_addr(axis: 1)
    assert_cells [[4, UNDEF, 9], [4, UNDEF, 9], [2, 0, 1]], (%i[first last nunique].map { gaps.send(_1, axis: 1).to_a })
    refute_predicate CA_INT([[1, 2]]).mean(axis: 1), :has_mask?
  end

  def test_nan_never_wins
    rows = CA_FLOAT64([[NAN, 2, 1], [NAN, NAN, UNDEF]])
    assert_cells [1.0, NAN], rows.min(axis: 1, min_count: 2)
    assert_cells [1, UNDEF], rows.max_index(axis: 1)
    assert_cells [[NAN, 2.0, 2.0], [NAN] * 3], rows.cummax(axis: 1)
    assert_equal 2.0, rows[0, nil].median
  end

  def test_addresses_lead_to_the_extremes
    cube = CArray.int32(3, 4, 5).seq!.shuffle!(rng: Random.new(1)).transpose(2, 0, 1)
    [0, -1, [0, 2]].each do |axis|
      assert_equal cube.min(axis:).to_a, cube[cube.min_addr(axis:)].to_a
    end
    assert_equal 59, cube[cube.max_addr]
  end

  def test_weights
    field = CArray.float32(2, 2, 2).seq!
    assert_cells [20.0, 60.0], field.wsum(CA_INT([[1, 2], [3, 4]]), axis: [2, 1])
    assert_equal 56.0, field.wsum(2)
    assert_cells [1.0, UNDEF, UNDEF], gaps.wmean(CA_INT([1, 0, 2, 1]), axis: 1)
    assert_equal 7.0, CA_INT([1, 7]).wmean(CA_DOUBLE([UNDEF, 3]))
    assert_raises(ArgumentError) { field.wsum(CA_INT([1]), axis: 0) }
  end

  def test_counting
    assert_cells [4, 8, 2, 0, 0], [gaps.count, *[UNDEF, 4, 4.5, 2**70].map { gaps.count(_1) }]
    assert_cells [[2, 0], [0, 0], [0, 1]], gaps.count(CA_INT([4, 9]), axis: 1)
    assert_equal 2, gaps.eq(4).count(true)
    assert_raises(TypeError) { gaps.count(true) }
  end

  def test_truth
    truths = CA_BOOLEAN([[1, UNDEF], [0, UNDEF], [0, 1]])
    assert_cells [true, false, false], truths.all(axis: 1)
    assert_cells [UNDEF, false, false], truths.all(axis: 1, skip_masked: false)
    assert_cells [false, UNDEF, false], truths.none(axis: 1, skip_masked: false)
    assert_raises(CArray::DataTypeError) { gaps.any }
  end

  def test_scans_hold_their_value_over_masked_cells
    assert_cells [4.0, 4.0, 2.0, 6.0], gaps.cumsum[0..3]
    assert_cells [UNDEF, 9, 9, 9], gaps.cummin(axis: 1)[2, nil]
    assert_cells [1, 1, 1, 1], gaps.cumcount(axis: 0)[2, nil]
    assert_cells [1, 1, 2], CA_BOOLEAN([1, 0, 1]).cumsum
  end

  def test_percentiles
    values = CA_INT([40, 10, 30, 20])
    found = %i[linear lower higher nearest midpoint].map { |method| values.percentile(40, method:) }
    assert_cells [22.0, 20.0, 30.0, 20.0, 25.0], found, delta: 1e-12
    assert_cells [10.0, 17.5, 25.0, 32.5, 40.0], values.quantile
    assert_cells [[-2.0, UNDEF, 9.0], [4.0, UNDEF, 9.0]], gaps.percentile(0, 100, axis: 1).map(&:to_a)
  end

  def test_lazy_arrays_and_scalars
    assert_equal 68.0 + 49, (gaps.lazy * gaps).sum
    assert_equal [3.0, 3], [CA_INT(3).sum, CA_INT(3).max(axis: 0)]
  end

  def test_bad_arguments
    [{ axis: 2 }, { axis: [0, -2] }, { min_count: -1 }, { axes: 0 }].each do |options|
      assert_raises(ArgumentError) { gaps.sum(**options) }
    end
    assert_raises(TypeError) { gaps.sum(axis: 1.0) }
    assert_raises(ArgumentError) { gaps.sum(0) }
    assert_raises(RangeError) { gaps.min(fill_value: 2**20) }
    assert_raises(ArgumentError) { gaps.median(axis: [0, 1]) }
    assert_raises(ArgumentError) { gaps.percentile(101) }
    assert_raises(CArray::DataTypeError) { CA_CMPLX64([1]).max }
  end
end
