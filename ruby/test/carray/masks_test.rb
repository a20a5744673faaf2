# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class MasksTest < Minitest::Test
  def setup = @gappy = CA_DOUBLE([UNDEF, 1, UNDEF, UNDEF, 4, UNDEF])

  def test_storing_masks_and_unmasks
    array = CA_INT([1, 2, 3])
    assert_equal [false, 0], [array.has_mask?, array.mask]
    array[0] = array[1..1] = array[array.eq(3)] = UNDEF
    assert_predicate array, :all_masked?
    assert_cells [1, 2, 3], array.value
    array[] = 0
    assert_equal [true, false], [array.has_mask?, array.any_masked?]
  end

  def test_masks_propagate
    assert_cells [UNDEF, UNDEF, 2], CA_INT([UNDEF, 4, 6]) / CA_INT([0, UNDEF, 3])
    assert_cells [UNDEF, 0], CA_INT([UNDEF, 4]).zero
    assert_cells [UNDEF, 4], CA_DOUBLE([UNDEF, 4]).int8
    assert_cells [true, false], CA_INT([UNDEF, 4]).eq(UNDEF)
    refute_predicate @gappy.template, :has_mask?
  end

  def test_kleene_logic
    left = CA_BOOLEAN([UNDEF] * 3)
    right = CA_BOOLEAN([true, false, UNDEF])
    assert_cells [UNDEF, false, UNDEF], left & right
    assert_cells [true, UNDEF, UNDEF], left | right
    assert_cells [UNDEF] * 3, left ^ right
  end

  def test_the_mask_as_an_array
    array = CA_INT([[1, 2], [3, 4]])
    array.mask = [1, 0, 0, 0]
    array.mask[1, 0] = true
    assert_equal [2, 2], [array.count_masked, array.count_not_masked]
    assert_cells [2, 0], array.count_masked(axis: 0)
    assert_cells [[1, UNDEF], [3, UNDEF]], array.invert_mask
    assert_cells [[UNDEF, UNDEF], [3, UNDEF]], array.inherit_mask(CA_INT([UNDEF, 0, 0, 0]))
    assert_cells [[1, 2], [3, 4]], array.unmask
  end

  def test_masking_copies
    assert_cells [1.0, UNDEF, UNDEF], CA_DOUBLE([1, Float::NAN, -Float::INFINITY]).mask_invalid
    assert_cells [1, UNDEF], CA_INT([1, 2]).mask_where(:gt, 1)
  end

  def test_filling_gaps
    assert_cells [0.0, 1.0, 0.0, 0.0, 4.0, 0.0], @gappy.strip_mask(0)
    refute_predicate @gappy.strip_mask(0), :has_mask?
    assert_cells [UNDEF, 1.0, 1.0, 1.0, 4.0, 4.0], @gappy.strip_mask(method: :forward)
    assert_cells [[1.0, 1.0, UNDEF], [4.0, 4.0, UNDEF]], @gappy.reshape(2, 3).strip_mask(method: :bfill, axis: 1)
    assert_cells [UNDEF, 1.0, 2.0, 3.0, 4.0, UNDEF], @gappy.unmask(method: :linear), delta: 1e-15
    assert_raises(ArgumentError) { @gappy.strip_mask }
    assert_raises(ArgumentError) { @gappy.unmask(0, method: :linear) }
  end
end
