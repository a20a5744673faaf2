# frozen_string_literal: true

require "test_helper"
require "raido/carray"
require "raido/numo"

class GradientTest < Minitest::Test
  def test_a_loss_of_several_arrays
    value, (slope, offset) = Raido.value_and_grad(CA_DOUBLE([1, 2]), 0.5) { |w, b| (((w * 3) + b)**2).mean }
    assert_cells [27.25, [10.5, 19.5], 10.0], [value, slope.to_a, offset]
  end

  def test_reductions_views_and_masks_stay_in_the_formula
    point = CA_DOUBLE([[1, 5], [3, 2]])
    formulas = [->(x) { x.max * x.sum }, ->(x) { (x - x.mean(axis: 0, keep_axis: true)).abs.sqrt },
                ->(x) { x.T[0, nil].cumsum.log }, ->(x) { x.variance + x.wsum(point) }, ->(x) { x[0, 1] * x[1, 0] },
                ->(x) { x.windows(0..1, 0..0).mean.sin }, ->(x) { (x > 2.5).then_else(x * x, -x) },
                ->(x) { x * x * point.mask_eq(5) }, ->(x) { 1 / x[x > 2.5] }]
    formulas.each { |formula| assert_cells slopes(point, formula), Raido.grad(point, &formula).flatten, delta: 1e-6 }
  end

  def test_numo_arrays
    gradient = Raido.grad(Numo::SFloat[[1, 2]]) { |x| Numo::NMath.exp(x - 1).dot(Numo::SFloat[[1], [0]]).sum }
    assert_equal [Numo::SFloat, [[1.0, 0.0]]], [gradient.class, gradient.to_a]
    assert_cells [3.0, 2.0], Raido.grad(Numo::DFloat[2, 3]) { |x| x[0] * x[1] }
  end

  def test_gradients_nest
    assert_equal 12.0, Raido.grad(2.0) { |x| Raido.grad(x) { |y| y * y * y } }
    assert_equal 1.0, Raido.grad(2.0) { |x| x * Raido.grad(5.0) { |y| x + y } }
  end

  def test_what_would_lose_a_derivative_is_refused
    [:median, :to_a, :sort_copy, ->(x) { CArray.float64(2).fill(x) }].each do |formula|
      assert_match(/differentiated/, assert_raises(TypeError) { Raido.grad(CA_DOUBLE([1, 2]), &formula) }.message)
    end
    assert_raises(TypeError) { Raido.grad(CA_INT([1]), &:sum) }
    assert_raises(ArgumentError) { Raido.grad { 1 } }
  end

  private

  # By central differences.
  def slopes(point, formula)
    Array.new(point.elements) do |address|
      below, above = [-1e-6, 1e-6].map { |step| CArray.cast(formula.call(point.copy.tap { _1[address] += step })).sum }
      (above - below) / 2e-6
    end
  end
end
