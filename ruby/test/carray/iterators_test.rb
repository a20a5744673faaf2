# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class IteratorsTest < Minitest::Test
  STATISTICS = %i[sum accumulate prod mean variance stddevp min max median first last nunique count count_masked
                  elements min_index].freeze

  def grid = (CArray.int32(4, 5).seq!(3, 7) % 11).tap { |cells| cells[1, 1..2] = cells[3, 4] = UNDEF }
  def keys = (CArray.int32(4, 5).seq! % 3).categorize(labels: [2, 0, 7])

  def iterators
    [grid[nil, :>], grid[:>, 1..], grid.windows(-1..1, 0...2), grid.windows(1..2, -1..0, bounds: :truncate),
     grid.windows(0..0, -2..1, bounds: :nearest), grid.windows(-1..0, 0..0, fill_value: 20), grid.blocks(3, 2),
     grid.blocks(1..2, 7), grid.group_by_category(keys), grid.reshape(2, 2, 5)[:>, nil, :>]]
  end

  def test_each_reduction_is_that_of_the_pieces
    iterators.product(STATISTICS) do |iterator, name|
      result = iterator.public_send(name)
      assert_equal iterator.shape, result.shape
      assert_cells iterator.each.map(&name), result.flatten, delta: 1e-9
    end
  end

  def test_addresses_lead_to_the_winners
    iterators.each do |iterator|
      # A margin of 20s has no address.
      assert_cells iterator.min.mask_eq(20).to_a, iterator.source[iterator.min_addr]
    end
  end

  def test_wide_windows
    series = CArray.float64(300).random!(rng: Random.new(2)).tap { |cells| cells[120..230] = UNDEF }
    windows = series.windows(-99..0)
    %i[sum mean max count].each { |name| assert_cells windows.each.map(&name), windows.public_send(name), delta: 1e-9 }
    assert_equal 120 - 99, windows.mean(min_count: 100).count
  end

  def test_filters
    ramp = CA_INT([1, 2, 4, 8])
    assert_cells [2.0, 3.0, 6.0, -4.0], ramp.windows(-1..1).correlate(CA_INT([-1, 0, 1]))
    assert_cells [-3.0, -6.0], ramp.windows(-1..1, bounds: :truncate).convolve(CA_INT([-1, 0, 1]))
    assert_cells [1.75, 7.0], ramp.blocks(2).wmean(CA_INT([1, 3]))
    assert_raises(ArgumentError) { ramp.windows(-1..1).correlate(CA_INT([1, 1])) }
  end

  def test_operations_on_cells_stay_within_their_pieces
    operations = [[:cumsum], [:cummax], [:cumcount], [:lag], [:order, { descending: true }],
                  [:strip_mask, { method: :backward }]]
    [grid[:>, nil], grid.blocks(2, 5), grid.group_by_category(keys)].product(operations) do |iterator, (name, options)|
      result = iterator.public_send(name, **options.to_h)
      expected = iterator.map(data_type: result.data_type) { |piece| piece.flatten.public_send(name, **options.to_h) }
      assert_cells expected.to_a, result
    end
  end

  def test_sorting_within_pieces
    assert_cells [1, 0, 3, 2, 4], CA_INT([9, 2, 7, 3, 1]).blocks(2).sort_addr
    categories = CA_INT([5, 6, 5, UNDEF, 5]).categorize
    assert_cells [4, 2, 0, 1], CA_INT([9, 2, 7, 3, 1]).group_by_category(categories).sort_addr
  end

  def test_blocks_of_ruby
    table = CA_INT([[1, 2], [3, 6]])
    assert_cells [[0.5, 0.5], [1.5, 1.5]], table.map_slab(axis: 0, data_type: :float64) { _1 / _1.mean }
    assert_cells [1, 3], table.reduce_slab(axis: 1) { |row| row.max - row.min }
    assert_cells [4.5, 8.5], table.reduce_slab(axis: 0, init: 0.5) { |sum, cell| sum + cell }
    assert_equal [[1, 2], [3, 6]], table.each_slab(axis: -1).to_a.map(&:to_a)
    assert_equal table * 2, (table.blocks(1, 3).map { |tile| tile * 2 })
    assert_raises(RuntimeError) { table.each_slab(axis: 0) { |column| column[0] = 1 } }
    assert_raises(ArgumentError) { table.reduce_slab(axis: 0) { |column| column } }
  end

  def test_categories
    categories = CA_DOUBLE([2.5, 1, Float::NAN, 1, UNDEF]).categorize(sort_labels: true)
    assert_cells [1.0, 2.5, Float::NAN], categories.labels
    assert_equal CA_UINT8([1, 0, 2, 0, UNDEF]), categories.codes
    assert_cells [2, 1, 1], categories.category_sizes
    assert_equal [UNDEF, 1], categories.codes.categorize(labels: [9, 0.0])[0..1].codes.to_a
    named = CACategorical.from_codes(CA_INT8([1, -1, 0]), %w[dry wet])
    assert_equal [["wet", UNDEF, "dry"], "dry", 1, 0], [named.to_a, named[2], named.count("wet"), named.count("icy")]
    assert_raises(ArgumentError) { CACategorical.from_codes(CA_INT8([2]), %w[dry wet]) }
  end

  def test_categories_along_axes
    table = CArray.int32(3, 2).seq!
    rows = CA_INT([7, 8, 7]).categorize
    assert_cells [[4.0, 6.0], [2.0, 3.0]], table.group_by_category(rows).sum(axis: 0)
    assert_cells [[4, 2], [5, 3]], table.T[nil, rows].max(axis: :group)
    assert_cells [10.0, 5.0], table[rows, nil].sum(axis: [:group, 1])
    assert_equal 15.0, table[rows, nil].sum
    assert_raises(ArgumentError) { table.group_by_category(rows).sum }
    assert_raises(IndexError) { table[nil, rows] }
  end

  def test_bad_pieces
    [[1], [0..1, 2..1], [0..1, 0.5..1], [0..1, 0..]].each do |ranges|
      assert_raises(ArgumentError) { grid.windows(*ranges) }
    end
    [[2], [2, 0], [2, -1..1]].each { |sizes| assert_raises(ArgumentError) { grid.blocks(*sizes) } }
    assert_raises(ArgumentError) { grid.windows(0..1, 0..1, bounds: :nearest, fill_value: 0) }
    assert_raises(NotImplementedError) { grid.windows(0..1, 0..1).cumsum }
    assert_raises(NoMemoryError, ArgumentError) { grid.windows(0..(2**62), 0..(2**62)).sum }
  end
end
