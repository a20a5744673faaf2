# frozen_string_literal: true

require "test_helper"
require "raido/jit"

class EntryPointsTest < Minitest::Test
  Unsupported = CArray::JIT::Unsupported
  GAIN = 3
  OFFSETS = CA_INT64([100, 200, 300])

  module Physics
    G = 0.5
    GAIN = 7
    private_constant :GAIN

    class << self
      def amplified(a) = CArray.jit_map { a * GAIN }
    end
  end

  def visited(extent)
    marks = CArray.int64(12)
    clock = CScalar.int64
    CArray.jit_for(extent) do |i|
      clock[] += 1
      marks[i] = clock[]
    end
    (0...12).reject { |i| marks[i].zero? }.sort_by { |i| marks[i] }
  end

  def test_extents_visit_what_ruby_would
    sequences = [9.step(0, -1), 1.step(10, 3), (0...9).step(3), (10...1).step(-4), 5.step(0, 2)]

    [2..5, 2...5, 3...3, 1...0, *sequences].each { assert_equal _1.to_a, visited(_1), _1.inspect }
    assert_equal [[0, 1, 2], [], []], [3, 0, -2].map { visited(_1) }
  end

  def test_bad_extents_are_refused
    assert_match(/9\.step\(0, -1\)/, assert_raises(Unsupported) { visited(9..0) }.message)
    [2.5, (0..), 0.0..2.0, "3", nil, [1], 2**70, (-2**63)..((2**63) - 1), 1.upto(3)].each do |extent|
      assert_raises(Unsupported, extent.inspect) { visited(extent) }
    end
  end

  def test_a_block_is_needed
    %i[jit_for jit_each jit_map jit_stencil jit_contract].each do |method|
      assert_match(/needs a block/, assert_raises(Unsupported) { CArray.send(method) }.message)
    end
    assert_raises(Unsupported) { CArray.jit_each(&:abs) }
    assert_raises(Unsupported) { CArray.jit_each { |i| i } }
    assert_raises(Unsupported) { CArray.jit_map { 1 + 1 } }
  end

  def test_a_refusal_names_the_construct_and_the_line
    a = CArray.float64(3)
    error = assert_raises(Unsupported) do
      CArray.jit_for(3) do |i|
        a[i] = a[i].to_s
      end
    end

    assert_match(/to_s.*line #{__LINE__ - 4}\b/, error.message)
  end

  def test_unusable_captures_are_named
    a = CArray.float64(3)
    { "a String" => "1", "a Rational" => 1/3r, "an Integer of more" => 2**64, "nil" => nil }.each do |words, x|
      assert_match(/`x`.*#{words}/, assert_raises(Unsupported) { CArray.jit_each { a += x } }.message)
    end
    assert_match(/nowhere/, assert_raises(Unsupported) { CArray.jit_each { a = nowhere } }.message)
  end

  def test_constants_are_found_where_the_block_was_written
    assert_cells [300.5, 600.5, 900.5], (CArray.jit_map { (OFFSETS * GAIN) + Physics::G })
    assert_cells [700, 1400, 2100], Physics.amplified(OFFSETS)
    assert_raises(Unsupported) { CArray.jit_map { OFFSETS * Physics::NONE } }
  end

  def test_lambdas_bring_their_own_captures
    table = CA_DOUBLE([10, 20])
    bias = 1.0
    lookup = ->(k) { table[k] + bias }
    twice = ->(k) { 2 * lookup.call(k) }
    keys = CA_INT32([1, 0, 1])
    apply = -> { CArray.jit_map { twice.call(keys) } }

    assert_cells [42.0, 22.0, 42.0], apply.call
    bias = 0.0

    assert_cells [40.0, 20.0, 40.0], apply.call
    lookup = ->(k) { twice.call(k) }

    assert_match(/calls itself/, assert_raises(Unsupported, &apply).message)
  end

  def test_a_variable_declared_after_the_block_is_not_the_blocks
    a = CA_DOUBLE([1, 2])
    apply = -> { CArray.jit_map { (later = a * 2) + later } }
    later = CArray.float64(2)

    assert_cells [4.0, 8.0], apply.call
    assert_cells [0.0, 0.0], later
  end

  def add(a, b) = CArray.jit_map { a + b }

  def test_broadcasting
    row = CArray.float64(1, 3).seq!
    column = CArray.float64(2, 1).seq!(10, 10)

    assert_cells [[10.0, 11.0, 12.0], [20.0, 21.0, 22.0]], add(row, column)
    assert_cells [[5.0, 6.0, 7.0]], add(row, CA_DOUBLE(5))
    assert_equal [0, 3], add(row, CArray.float64(0, 1)).shape
    assert_match(/\[1, 3\].*\[3\]/, assert_raises(ArgumentError) { add(row, row.flatten) }.message)
    assert_raises(RuntimeError) { add(row, CArray.float64(1, 2)) }
    assert_match(/stretched/, assert_raises(Unsupported) { CArray.jit_each { row = column } }.message)
  end

  def test_scalars_are_read_and_written
    total = CA_DOUBLE(1)
    CArray.jit_each { total += 0.5 }

    assert_equal 1.5, total[]
  end

  def test_jit_init_fills_its_receiver
    board = CArray.int8(2, 3)

    assert_same(board, board.jit_init { |i, j| (10 * i) + j })
    assert_cells [[0, 1, 2], [10, 11, 12]], board
  end

  def differences(series, **options)
    weights = CA_DOUBLE([-1, 1])
    CArray.jit_stencil(series, **options) { |w| (weights[0] * w[-1]) + (weights[1] * w[1]) }
  end

  def test_stencil_borders
    series = CA_DOUBLE([1, 2, 4, 8])
    edges = { mask: [UNDEF, UNDEF], skip: [0.0, 0.0], zero: [2.0, -4.0], clamp: [1.0, 4.0], wrap: [-6.0, -3.0] }

    edges.each { |border, (first, last)| assert_cells [first, 3.0, 6.0, last], differences(series, border:) }
  end

  def test_stencil_targets
    series = CA_DOUBLE([1, 2, 4, 8])
    into = CA_INT32([7, 7, 7, 7])

    assert_same into, differences(series, border: :skip, into:)
    assert_cells [7, 3, 6, 7], into
    assert_equal :float32, differences(series, type: :float32).data_type
    [{ border: :none }, { into:, type: :int32 }, { into: series }, { into: into[0..1] }, { into: 1 }].each do |options|
      assert_raises(Unsupported, options.inspect) { differences(series, **options) }
    end
    assert_raises(Unsupported) { CArray.jit_stencil(series) { |w| w[0] + OFFSETS } }
  end

  def test_generators_continue_their_stream
    rng = CArray::Rng.new(seed: 7)
    drawn = CArray.float64(6)
    drawn[0..2].random!(rng:)
    CArray.jit_for(3..5) { |i| drawn[i] = rng.random }

    assert_cells CArray.float64(6).random!(rng: CArray::Rng.new(seed: 7)).to_a, drawn
  end

  def test_failures_have_rubys_classes_and_keep_earlier_writes
    divide = lambda do |divisors, keys|
      out = CArray.int64(3)
      table = CA_INT64([6, 12])
      CArray.jit_for(3) do |i|
        raise "negative" if divisors[i] < 0

        out[i] = table[keys[i]] / divisors[i]
      end
    rescue StandardError => e
      [e.class, out.to_a]
    end

    assert_equal [ZeroDivisionError, [3, 0, 0]], divide.call(CA_INT64([2, 0, 1]), CA_INT64([0, 0, 0]))
    assert_equal [IndexError, [6, 12, 0]], divide.call(CA_INT64([1, 1, 1]), CA_INT64([0, 1, 2]))
    assert_equal [RuntimeError, [6, 0, 0]], divide.call(CA_INT64([1, -1, 1]), CA_INT64([0, 0, 0]))
    assert_equal [Unsupported, [0, 0, 0]], divide.call(CA_INT64([1, 1]), CA_INT64([0, 0, 0]))
  end

  def test_a_kernel_shows_its_code_and_its_loops
    a = CArray.float64(8)
    kernel = CArray.jit_for(1...8) { |i| a[i] = a[i - 1] + 1 }

    assert_includes kernel.c_source, "#{__FILE__}:#{__LINE__ - 2}"
    assert_includes kernel.c_source, "a[i] = a[i - 1] + 1"
    assert_match(/`a`/, kernel.explain)
  end

  def test_text_is_compiled_and_called
    types = { array_names: [:a], storage_types: { a: "float64" }, scalar_values: { c: 0.0 } }
    kernel = CArray::JIT.compile("->(i) { a[i] = c * a[i - 1] }", **types)
    a = CA_DOUBLE([1, 0, 0])
    kernel.call({ a: }, { c: 3.0 }, [[1, 3, 1]])

    assert_cells [1.0, 3.0, 9.0], a
    assert_same kernel, CArray::JIT.compile("->(i) { a[i] = c * a[i - 1] }", **types)
    assert_raises(Unsupported) { CArray::JIT.compile("exit; ->(i) { a[i] = c }", **types) }
  end
end
