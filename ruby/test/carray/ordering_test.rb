# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class OrderingTest < Minitest::Test
  NAN = Float::NAN

  def mixed = CA_FLOAT64([5, NAN, UNDEF, -1, 5, 2])
  def table = CA_INT([[7, 3, 9], [4, 8, 4]])

  def test_nan_follows_numbers_and_masked_cells_follow_that
    assert_cells [-1.0, 2.0, 5.0, 5.0, NAN, UNDEF], mixed.sort
    assert_cells [UNDEF, -1.0, 2.0, 5.0, 5.0, NAN], mixed.sort_copy(masked_position: :first, kind: :stable)
    assert_cells [3, 5, 0, 4, 1, 2], mixed.sort_index
    assert_cells [[0, 4, 5], [3, 5]], [mixed.nlargest_index(3).to_a, mixed.nsmallest_index(2).to_a]
  end

  def test_a_sorted_view_writes_through
    cells = table
    cells.sort(axis: 1)[nil, 0] = 0
    cells.sort[-1] = 1
    assert_cells [[7, 0, 1], [0, 8, 4]], cells
    assert_cells [[4, 3, 4], [7, 8, 9]], table.freeze.sort(axis: 0)
  end

  def test_addresses_and_keys
    assert_cells [[1, 3, 5], [0, 4, 2]], table.sort_addr
    assert_cells [[1, 0, 2], [3, 5, 4]], table.sort_addr(axis: 1)
    assert_cells [3, 1, 2, 0], CArray.sort_addr(CA_INT([1, 0, 1, 0]), CA_DOUBLE([4, 3, 2, 1]))
    assert_cells [[9, 7, 3], [8, 4, 4]], table.sort_by_key(-table, axis: 1)
    assert_cells [2, [0, 4, 2]], [table.seq.max_by_key(table), table.seq.max_by_key(table, axis: 0).to_a]
    assert_cells [[9, 7], [8, 4]], table.nlargest(2, axis: 1)
    assert_equal [[6], [0]], [table.nlargest(99).shape, table.nlargest(0).shape]
  end

  def test_ranks
    assert_cells [2, 4, UNDEF, 0, 3, 1], mixed.order
    assert_cells [0, 3, UNDEF, 2, 0, 1], mixed.order(descending: true, method: :dense)
    assert_cells [[1, 0, 1], [0, 1, 0]], table.rank_index(axis: 0)
    assert_cells [[3, 0, 5], [1, 4, 2]], table.order
  end

  def test_partition
    cells = CArray.int32(200).seq!.shuffle!(rng: Random.new(3))
    [cells.partition(60), cells.partition_copy(-140), cells[cells.partition_index(60)]].each do |parted|
      assert_equal [59, 60, 61], [parted[0...60].max, parted[60], parted[61..].min]
    end
    assert_raises(IndexError) { cells.partition(200) }
  end

  def test_searches
    assert_equal [3, nil, nil, nil], ([4, 5, 3.5, 2**80].map { table.search(_1) })
    assert_cells [UNDEF, 0], table.search(4, axis: 1)
    assert_cells [[UNDEF, 1], [3, UNDEF]], table.search_addr(CA_INT([4, 3]), axis: 1)
    assert_cells [[1, UNDEF, 1]], table.search(CA_INT([4]), axis: 0)
    assert_equal [0, 5, nil], [CA_DOUBLE([0.1 + 0.2]).search(0.3), mixed.search(2.05, 0.1), mixed.search(NAN)]
    assert_cells [0, UNDEF, UNDEF], mixed.search(CA_DOUBLE([5, 4, UNDEF]))
    assert_equal [1, nil], ([4, 6].map { table.sort.bsearch(_1) })
    assert_cells [1, 3], table.sort(axis: 1).bsearch_addr(CA_INT([[7], [4]]), axis: 1).flatten
    assert_equal [5, 2, nil], [mixed.search_nearest(1), table.search_nearest(99), CArray.int8(0).search_nearest(1)]
  end

  def test_distinct_values
    assert_cells [5.0, NAN, -1.0, 2.0], mixed.unique
    assert_cells [-1.0, 2.0, 5.0, NAN], mixed.unique(sort: true)
    assert_cells [[4, 7, 3, 9, 8], [2, 1, 1, 1, 1]], table.value_counts(sort: :count).map(&:to_a)
    assert_cells [[], []], CArray.int8(0).value_counts(sort: :value).map(&:to_a)
    assert_cells [[1, 2], [1, 3]], CA_INT([[1, 2], [1, 3], [1, 2]]).unique(along: 0)
    assert_cells [false, true, UNDEF, true, false, false], mixed.is_in([-1, NAN])
    assert_raises(ArgumentError) { mixed.is_in(1..3) }
  end

  def test_sets
    assert_cells [5.0, NAN, -1.0, 2.0, 7.0], mixed.union([2, 7])
    assert_cells [2.0, NAN], mixed.intersection([NAN, 2, 8], sort: true)
    assert_cells [7.0, 9.0, 4.0], table.difference([3, 8, 4.5])
    assert_cells [[5.0], [3, 7, 9], [4]], [mixed.mode, *table.mode(axis: 1)].map(&:to_a)
    assert_cells [5.0, NAN, UNDEF, -1.0, UNDEF, 2.0], mixed.mask_duplicates
    assert_cells [[7, 3, 9], [4, 8, UNDEF]], table.mask_duplicates(axis: 1)
    assert_equal table.to_a, table.mask_duplicates(axis: 0).to_a
  end

  def test_bincount
    labels = CA_UINT8([2, 0, UNDEF, 2])
    assert_equal CA_UINT32([1, 0, 2, 0]), labels.bincount(length: 4)
    assert_equal CA_FLOAT32([0, 0, 3]), labels.bincount(weights: CA_FLOAT32([1, UNDEF, 4, 2]))
    assert_raises(ArgumentError) { CA_INT([-1]).bincount }
    assert_raises(ArgumentError) { labels.bincount(weights: CA_INT([1])) }
    assert_raises(CArray::DataTypeError) { mixed.bincount }
  end

  def test_histograms
    histogram = mixed.histogram1d(edges: [0, 2, 5])
    assert_cells [1, 0, 1, 2], histogram.full_counts
    assert_cells [1, 2, 4, 3], (%i[under over total outlier_total].map { histogram.public_send(_1) })
    assert_cells [1.0, 3.5], histogram.midpoints
    assert_cells [1, 2], (histogram + histogram.dup.add(CA_INT([1]))).counts
    assert_cells [0, 1], histogram.counts
    assert_cells [0.0, 9.0], mixed.histogram1d(edges: [0, 2, 5], include_max: true, weights: mixed.seq).counts
    assert_cells [[1, 1], [1, 1], [1, 1]], table.histogram1d(edges: [0, 5, 10], axis: 0).counts
    assert_cells [[0, 1], [2, 0]], table.T.histogram2d(edges: [[0, 5, 10]] * 2).counts
    assert_raises(ArgumentError) { mixed.histogram1d(edges: [2, 1]) }
    assert_raises(ArgumentError) { histogram.add(mixed, weights: mixed) }
    assert_raises(ArgumentError) { histogram + mixed.histogram1d(edges: [0, 2, 6]) }
  end

  def test_complex_numbers_have_no_order
    assert_raises(CArray::DataTypeError) { CA_CMPLX64([1]).sort }
    assert_raises(ArgumentError) { table.sort(kind: :heap) }
  end
end
