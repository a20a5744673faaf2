# frozen_string_literal: true

require "test_helper"
require "raido/jit"

class ContractionTest < Minitest::Test
  JIT = CArray::JIT

  def matrix(rows, columns) = CArray.float64(rows, columns).seq! % 7

  def product(a, b) = CArray.jit_contract { |i, j, k| a[i, k] * b[k, j] }

  def in_ruby(a, b) = a.to_a.map { |row| b.to_a.transpose.map { |column| row.zip(column).sum { |x, y| x * y } } }

  def test_small_products_and_large_ones
    [[2, 3, 2], [20, 30, 25]].each do |rows, inner, columns|
      a = matrix(rows, inner)
      b = matrix(inner, columns)

      assert_cells in_ruby(a, b), product(a, b)
      assert_raises(JIT::Unsupported) { product(a, matrix(1, columns)) }
      assert_raises(JIT::Unsupported) { product(a, matrix(inner + 1, columns)) }
    end
  end

  def test_a_target_takes_the_axes_in_its_own_order
    assign = ->(c, a, b) { CArray.jit_contract { |i, j, k| c[j, i] = a[i, k] * b[k, j] } }
    [3, 24].each do |n|
      c = CArray.float64(n + 1, n)

      assert_kind_of JIT::CompiledKernel, assign.call(c, matrix(n, n), matrix(n, n + 1))
      assert_cells in_ruby(matrix(n, n), matrix(n, n + 1)).transpose, c
      square = matrix(n, n)

      assert_raises(JIT::Unsupported) { assign.call(square, square, matrix(n, n)) }
    end
  end

  def test_numbers_scale_a_product_and_keep_its_type
    a = matrix(20, 20).float32
    half = 0.5
    block = proc { |i, j, k| 4 * a[i, k] * a[k, j] * half }

    assert_cells (product(a, a) * 2).to_a, CArray.jit_contract(&block)
    assert_equal [:float32, 2.0], [CArray.jit_contract(&block).data_type, JIT.contraction_of(block)[:scale]]
  end

  def test_masks_reach_the_result_of_a_large_product
    a = matrix(20, 20).tap { _1[3, 4] = UNDEF }

    assert_equal 20, product(a, matrix(20, 20)).count_masked
  end

  def test_named_axes_and_full_sums
    q = matrix(3, 3)

    assert_cells [0.0, 4.0, 1.0], CArray.jit_contract(:d) { q[d, d] }
    assert_cells [5.0], (CArray.jit_contract { |d| q[d, d] })
    assert_raises(JIT::Unsupported) { CArray.jit_contract("d") { q[d, d] } }
  end

  def test_a_block_taken_apart_and_put_together
    a = matrix(2, 3)
    b = matrix(3, 2)
    parts = JIT.contraction_of(proc { |i, j, k| a[i, k] * b[k, j] })

    assert_equal({ terms: [[a, %i[i k]], [b, %i[k j]]], free: %i[i j], summed: [:k], scale: 1 }, parts)
    assert_cells in_ruby(a, b), JIT.contract_terms(parts[:terms], free: parts[:free])
    assert_nil JIT.contraction_of(proc { |i, k| a[i, k] + b[k, i] })
    into = CArray.float64(1)

    assert_same into, JIT.contract_terms([[a, %i[i k]]], free: [], into:)
    assert_cells [a.sum], into
  end

  def test_terms_are_checked_before_they_become_text
    a = matrix(2, 2)
    [[], [[a, [:i]]], [[a, %i[end k]]], [[a, [:"i]; exit; a[0", :k]]], [[a, %i[term0 k]]], [[1, []]]].each do |terms|
      assert_raises(JIT::Unsupported, terms.inspect) { JIT.contract_terms(terms, free: []) }
    end
    assert_raises(JIT::Unsupported) { JIT.contract_terms([[a, %i[i k]]], free: [:z]) }
  end
end
