# frozen_string_literal: true

require "test_helper"
require "raido/jit"

# One block is given operands of every kind in turn, so that a plan which is reused wrongly shows.
class PlansTest < Minitest::Test
  Unsupported = CArray::JIT::Unsupported

  def scale(out, a, gain) = CArray.jit_each { out = a * gain } # rubocop:disable Lint/UnusedMethodArgument

  def shift(out, a, count) = CArray.jit_for(count) { |i| out[i] = a[i] + 1 }

  def ramp(*shape) = CArray.float64(*shape).seq!(1)

  def test_values_and_extents_are_no_part_of_a_plan
    kernels = [[[3], 2.0], [[3], -1.5], [[70], 0.5], [[4, 5], 3.0], [[0], 1.0]].map do |shape, gain|
      out = CArray.float64(*shape)
      scale(out, ramp(*shape), gain).tap { assert_cells (ramp(*shape) * gain).to_a, out }
    end

    assert_equal 1, kernels.uniq.size
  end

  def test_types_masks_and_layouts_are
    masked = ramp(2, 3).tap { _1[1] = UNDEF }
    operands = [ramp(2, 3), ramp(2, 3).int32, masked, ramp(3, 2).T, ramp(2, 3)[-1..0, nil], ramp(2, 3).roll(1, 1)]
    (operands + operands.reverse).each do |a|
      out = CArray.float64(2, 3)
      scale(out, a, 2.0)

      assert_cells (a.float64 * 2.0).to_a, out
    end
  end

  def test_the_class_of_a_scalar_is_too
    out = CArray.int64(1)
    big = CA_INT64([(2**53) + 1])

    assert_equal([2**53, (2**53) + 1, 2**53], [1.0, 1, 1.0].map { |gain| scale(out, big, gain) && out[0] })
  end

  def test_a_mask_that_appears_later_is_seen
    a = ramp(3)
    out = CArray.float64(3)
    scale(out, a, 1.0)

    refute_predicate out, :has_mask?
    a[1] = UNDEF
    scale(out, a, 1.0)

    assert_cells [1.0, UNDEF, 3.0], out
    scale(out, ramp(3), 1.0)

    assert_cells [1.0, 2.0, 3.0], out
  end

  def test_an_elementwise_pass_reads_the_cells_as_they_were
    a = ramp(5)
    scale(a[1..4], a[0..3], 2.0)

    assert_cells [1.0, 2.0, 4.0, 6.0, 8.0], a
    scale(a, a, 0.5)

    assert_cells [0.5, 1.0, 2.0, 3.0, 4.0], a
    scale(a, a[-1..0], 1.0)

    assert_cells [4.0, 3.0, 2.0, 1.0, 0.5], a
  end

  def test_an_indexed_loop_sees_its_own_writes
    n = 100_000
    apart = CArray.float64(n)
    shift(apart, CArray.float64(n), n)
    a = CArray.float64(n + 1)
    shift(a[1..], a[0...n], n)

    assert_equal [n.to_f, n.to_f], [apart.sum, a[n]]
  end

  def test_a_mask_gained_through_one_view_is_read_through_another
    a = ramp(4)
    first = a[0..2]
    rest = a[1..3]
    CArray.jit_for(3) { |i| rest[i] = i == 0 ? UNDEF : first[i] }

    assert_cells [1.0, UNDEF, UNDEF, UNDEF], a
  end

  def test_views_that_are_not_strided_are_written_back
    a = ramp(6)
    shift(a[a > 3], CArray.float64(3), 2)

    assert_cells [1.0, 2.0, 3.0, 1.0, 1.0, 6.0], a
    shift(a[CA_INT64([5, 5])], CArray.float64(2), 1)

    assert_equal 1.0, a[5]
    assert_match(/shares storage/, assert_raises(Unsupported) { shift(a.roll(1), a, 6) }.message)
  end

  def test_a_converting_view_keeps_the_cells_that_are_not_written
    a = CA_DOUBLE([0.5, 1.5])
    shift(a.as_int32, CA_INT32([6]), 1)

    assert_cells [7.0, 1.5], a
  end

  def test_targets_that_cannot_be_written
    frozen = ramp(3).freeze
    scale(ramp(3), frozen, 1.0)

    assert_raises(FrozenError) { scale(frozen, ramp(3), 2.0) }
    assert_raises(FrozenError) { frozen.jit_init { |i| i } }
    [frozen[0..2], ramp(1).broadcast_to(3), ramp(3).lazy + 1].each do |target|
      assert_match(/read-only array `out`/, assert_raises(RuntimeError) { shift(target, ramp(3), 3) }.message)
    end
    assert_cells [1.0, 2.0, 3.0], frozen
  end

  def test_plans_can_be_forgotten
    a = CArray.float64(2)
    first = scale(a, a, 1.0)
    CArray::JIT.clear_registry

    refute_same first, scale(a, a, 1.0)
    assert_includes first.c_source, "out = a * gain"
  end

  def test_the_order_of_sums_can_be_fixed
    terms = CArray.float64(1000).seq!(1).rcp
    total = CScalar.float64
    CArray::JIT.reassociate = false
    CArray.jit_for(1) do |_|
      sum = 0.0
      1000.times { |k| sum += terms[k] }
      total[] = sum
    end

    assert_equal terms.to_a.inject(:+), total[]
  ensure
    CArray::JIT.reassociate = true
  end
end
