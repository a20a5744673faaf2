# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class LazyTest < Minitest::Test
  using CArray::CoreExtensions

  WEIGHTS = CA_DOUBLE([2, 3])

  def setup = @x = CA_DOUBLE([1, 2])

  def test_an_expression_reads_its_operands_when_it_is_evaluated
    scale = CA_DOUBLE(2)
    expression = (1 + (@x.lazy * scale)).as_int32
    @x[0] = UNDEF
    scale[] = 10
    assert_equal [CAMonOp, true, CArray], [expression.class, expression.has_mask?, expression.to_ca.class]
    assert_cells [UNDEF, 21], expression
    assert_equal 21, expression[1]
  end

  def test_fuse_makes_every_named_array_lazy
    y = CA_DOUBLE([10, 20])
    offset = 1
    expressions = [CArray.fuse { y + offset }, CArray.fuse { @x * 2 }, CArray.fuse { WEIGHTS - Math::PI.floor },
                   CArray.fuse { LazyTest::WEIGHTS.sqrt * Float(offset) }]
    assert_equal [CABinOp], expressions.map(&:class).uniq
    y[0] = 0
    assert_equal [[1.0, 21.0], [2.0, 4.0], [-1.0, 0.0]], expressions.first(3).map(&:to_a)
  end

  def test_fuse_sees_each_call_s_variables
    sums = [1, 2].map do |n|
      array = @x * n
      kept = nil
      CArray.fuse do
        half = array / 2 # a local of the block
        kept = [half, array].inject { |array, other| array + other } # rubocop:disable Lint/ShadowingOuterLocalVariable
      end
      kept.to_a
    end
    assert_equal [[1.5, 3.0], [3.0, 6.0]], sums
  end

  def test_fuse_with_arguments_evaluates
    assert_equal CA_DOUBLE([3, 6]), CArray.fuse(@x, 3) { |x, n| x * n }
    assert_instance_of CArray, CArray.fuse(@x) { _1 + 1 }
  end

  def test_one_formula_serves_numbers_and_arrays
    assert_equal [3.0, [3.0]], [4, CA_INT([4])].map { |x| CArray.fuse { x.sqrt + 1 } }.then { [_1[0], _1[1].to_a] }
  end

  def test_fuse_needs_a_block_that_it_can_read
    assert_raises(ArgumentError) { CArray.fuse(&:abs) }
  end

  def test_shared_and_deep_expressions
    doubled = 40.times.inject(@x.lazy) { |sum, _| sum + sum }
    assert_equal [false, 2.0**40], [doubled.has_mask?, doubled[0]]
    assert_raises(ArgumentError) { 1000.times.inject(@x.lazy) { |sum, _| sum + 1 } }
  end
end
