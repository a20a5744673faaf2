# frozen_string_literal: true

require "test_helper"
require "raido/jit"

# The kernel language, mostly against the same expressions evaluated by Ruby.
class LanguageTest < Minitest::Test
  Unsupported = CArray::JIT::Unsupported
  LEAST = -(2**63)

  def test_integer_operators_and_methods
    pairs = [-17, -8, -1, 0, 5, 64, 1001].product([-70, -3, 1, 2, 7])
    agree_with_ruby(:int64, pairs, <<~'RUBY')
      x / y; x % y; x.remainder(y); x.div(y); x >> y.abs; x << y.clamp(-70, 9); x >> -y.clamp(-70, 9); ~x ^ y; x**3
      x**(y.abs % 5); x.succ * y.pred; [x, y, 3].max; [x, y].min; x.odd? ? 1 : 0; x.zero? || y.negative? ? 1 : 0
      x.between?(y, 5) ? 1 : 0
    RUBY
  end

  def test_float_operators_and_methods
    pairs = [-4.0, -2.5, -0.3, -0.0, 0.49999999999999994, 0.5, 1.5, 1e15 + 0.5].product([-2.0, 0.1, 3.0])
    agree_with_ruby(:float64, pairs, <<~'RUBY')
      x % y; x.round; x.floor; x.ceil; x.truncate; x.div(y); x.abs**y; x**2; x**3; x.clamp(-1.0, 1.0); x.arg; -x
      x.fdiv(3); x * y + x; x.finite? && !x.nan? ? 1 : 2.5; Math.gamma(y.abs.ceil + 20); Math::PI * Float::EPSILON
    RUBY
  end

  def test_complex_arithmetic
    values = [Complex(1.0, -0.0), Complex(-2.5, 0.3), Complex(0.1, 7.0)]
    agree_with_ruby(:cmplx128, values.product(values), <<~'RUBY')
      x + y; x - y; x * y; x / y; x + 2.0; 2.0 + x; x - 2.0; x * 3.0; x / 3.0; 3.0 / x; x.conj; x * 2.0i
      Complex(x.imag, y.abs2)
    RUBY
  end

  def test_integers_wrap_and_narrow_cells_compute_wide
    wide = CA_INT64([LEAST, 7])
    narrow = CA_INT8([90, -128])
    out = CArray.int64(2, 3)
    CArray.jit_for(2) do |i|
      out[i, 0] = wide[i] / -1
      out[i, 1] = narrow[i] * 2 / 3
      out[i, 2] = (narrow[i] << 30) * narrow[i]
      narrow[i] *= 3
    end
    assert_cells [[LEAST, 60, 8100 << 30], [-7, -86, 16_384 << 30]], out
    assert_cells [14, -128], narrow
  end

  def test_a_literal_or_capture_adopts_the_width_of_a_cell
    single = CA_FLOAT32([0.1])
    large = CA_UINT64([(2**64) - 1])
    step = 0.1
    assert_equal "float32", CArray.jit_map { Math.sqrt(single * 2.0) + step }.data_type_name
    assert_cells([2], CArray.jit_map { large + 3 })
    step = -1
    assert_raises(RangeError) { CArray.jit_map { large + step } }
  end

  def test_loops_and_jumps
    block = lambda do |n|
      total = 0
      n.downto(2) { |k| total = (total * 3) + k }
      2.upto(n) { |k| total += k unless k == 4 }
      for k in 0...n do total ^= k end # rubocop:disable Style/For
      (0...n).step((n / 3) + 1) { |j| total += j }
      n.step(-3, -(n + 1)) { |j| total -= j }
      (1...n).reverse_each do |j|
        next if j.even?
        break if j < 3

        total = (total * 2) + j
      end
      total /= 2 until total < 1000
      quotient, remainder = total.divmod(-7)
      case remainder
      when 0, -1 then quotient
      when -4..-2 then -quotient
      else total
      end
    end
    assert_cells((0...12).map(&block), CArray.int64(12).jit_init { |i| block.call(i) })
  end

  def test_lambdas_take_arrays_and_other_lambdas
    table = CA_DOUBLE([1, 4, 9, 16])
    twice = ->(function, x) { function.call(function.call(x)) }
    halve = lambda do |x|
      return 0.0 if x < 1

      x / 2
    end
    at = ->(array, k) { array[3 - k] }
    assert_cells([4.0, 2.25, 1.0, 0.0], CArray.double(4).jit_init { |i| twice.call(halve, at[table, i]) })
  end

  def test_local_arrays
    values = CA_DOUBLE([3, Float::NAN, -1, 7, 2, 2, 0.5, -8] * 6)
    sorted = CArray.double(48)
    out = CArray.double(4)
    size = 48
    CArray.jit_for(1) do |_|
      few = CArray.double(8)
      many = CArray.empty(:float64, [size])
      8.times { |k| few[k] = values[k] }
      size.times { |k| many[k] = values[k] }
      out[0] = min(few)
      out[1] = max(many)
      sort(few)
      sort(many)
      size.times { |k| sorted[k] = many[k] }
      counts = CArray.int32(40)
      counts[39] = 5
      out[2] = few[6]
      out[3] = sum(counts)
    end
    assert_cells [-8.0, 7.0, 7.0, 5.0], out
    assert_cells values.to_a.reject(&:nan?).sort + ([Float::NAN] * 6), sorted
  end

  def test_masks_follow_values_and_branches
    x = CA_INT64([4, 0, -2, 1])
    x[1] = UNDEF
    out = CArray.int64(5, 4).fill(9)
    CArray.jit_for(4) do |i|
      out[0, i] = 8 / x[i]
      out[1, i] = x[i] == UNDEF ? -1 : x[i]
      out[2, i] = 1 if x[i] >= 0
      out[3, i] = UNDEF if i == 3
      raise "zero" if x[i].zero?

      steps = 0
      steps += 1 while x[i] * steps * steps * x[i] < 4
      out[4, i] = steps
    end
    assert_equal [[2, UNDEF, -4, 8], [4, -1, -2, 1], [1, UNDEF, 9, 1], [9, 9, 9, UNDEF], [1, UNDEF, 1, 2]], out.to_a
  end

  def test_stencil_borders_with_a_captured_radius
    image = CArray.int32(4, 40).seq!
    radius = 2
    places = { zero: ->(k, n) { k if (0...n).cover?(k) }, clamp: ->(k, n) { k.clamp(0, n - 1) }, wrap: :%.to_proc }
    %i[zero clamp wrap mask].each do |border|
      found = CArray.jit_stencil(image, border:) do |w|
        total = w[-1, 0]
        (-radius..radius).each { |d| total += w[0, d] }
        total
      end
      place = places.fetch(border, places[:zero])
      expected = [*0...4].product([*0...40]).map do |i, j|
        cells = [[i - 1, j], *(j - 2..j + 2).map { [i, _1] }].map { |r, c| [place.call(r, 4), place.call(c, 40)] }
        border == :mask && !cells.all?(&:all?) ? UNDEF : cells.select(&:all?).sum { image[*_1] }
      end
      assert_equal expected, found.to_a.flatten, border
    end
  end

  def test_a_failure_keeps_each_earlier_write_once
    size = 100_000
    divisors = CArray.int64(size).fill(1)
    divisors[70_001] = 0
    before = CArray.int64(size)
    after = CArray.int64(size)
    assert_raises(ZeroDivisionError) do
      CArray.jit_for(size) do |i|
        before[i] += 1
        after[i] += 1 / divisors[i]
      end
    end
    assert_equal [[1], [1], 0], [before[0..70_001].to_a.uniq, after[0..70_000].to_a.uniq, after[70_001]]
  end

  def test_subscripts_are_checked_before_anything_runs_or_where_they_stand
    source = CArray.double(8).seq!(1)
    out = CArray.double(8)
    error = assert_raises(Unsupported) { CArray.jit_for(8) { |i| out[i] = source[i + 1] } }
    assert_match(/`source` is indexed from 1 to 8 on axis 0, which has an extent of 8/, error.message)
    assert_cells [0.0] * 8, out
    assert_raises(IndexError) { CArray.jit_for(8) { |i| out[i] = source[2 * i] } }
    assert_cells [1.0, 3.0, 5.0, 7.0, 0.0, 0.0, 0.0, 0.0], out
    CArray.jit_for(8) { |i| out[i] = i.positive? ? source[i - 1] : 0.0 }
    assert_cells (0..7).map(&:to_f), out
  end

  def test_subscripts_that_wrap_are_caught
    out = CArray.double(8)
    stride = 2**62
    assert_raises(IndexError) { CArray.jit_for(5) { |i| out[i * stride] = 1.0 } }
    assert_equal 1.0, out.sum
  end

  def test_run_time_errors_have_rubys_classes
    bytes = CArray.uint8(1)
    errors = [Float::NAN, 256.0, -3.0, 200.0].map do |x|
      CArray.jit_for(1) do |i|
        bytes[i] = x.abs
        bytes[i] = Math.gamma(x).clamp(x, 100.0)
      end
    rescue StandardError => e
      e.class
    end
    assert_equal [FloatDomainError, RangeError, Math::DomainError, ArgumentError], errors
  end

  def test_a_rounded_float_of_any_size_may_be_used_as_a_float
    x = CA_DOUBLE([1e20, -0.3])
    assert_equal "[1.0e+20, 0.0]", CArray.double(2).jit_init { |i| x[i].ceil }.to_a.inspect
    assert_raises(RangeError) { CArray.jit_map { x.ceil } }
  end

  def test_one_key_scatters_into_arrays_of_different_lengths
    keys = CA_INT32([1, 0, 3, 1])
    long = CArray.int64(4)
    short = CArray.int64(2)
    assert_raises(IndexError) do
      CArray.jit_for(4) do |i|
        long[keys[i]] += 1
        short[keys[i]] += 1
      end
    end
    assert_equal [[1, 1, 0, 1], [1, 1]], [long.to_a, short.to_a]
  end

  def test_a_parallel_loop_leaves_its_locals_as_the_serial_one_does
    x = CArray.double(100).random!(rng: CArray::Rng.new(seed: 1))
    block = lambda do |n|
      k = 3
      ticks = 5
      last = -1.0
      total = 0.1
      while k <= n
        last = x[k] * ticks
        total += last
        ticks += 2
        k += 3
      end
      total + last + (k * ticks)
    end
    assert_cells((0...100).map(&block), CArray.double(100).jit_init { |i| block.call(i) })
  end

  def test_a_network_sorts_infinities_and_nan
    rows = [1.0, -Float::INFINITY, Float::INFINITY, Float::NAN].repeated_permutation(3).to_a
    cells = CA_DOUBLE(rows)
    CArray.jit_for(rows.size) do |i|
      w = CArray.double(3)
      3.times { |k| w[k] = cells[i, k] }
      sort(w)
      3.times { |k| cells[i, k] = w[k] }
    end
    assert_cells(rows.map { |row| row.reject(&:nan?).sort + row.select(&:nan?) }, cells)
  end

  def test_draws_continue_the_generators_stream
    generator = CArray::Rng.new(seed: 7)
    out = CArray.double(2, 20)
    CArray.jit_for(20) { |i| out[0, i] = generator.random }
    CArray.jit_for(20) { |i| out[1, i] = randomn(rng: generator) }
    twin = CArray::Rng.new(seed: 7)
    assert_cells [CArray.double(20).random!(rng: twin).to_a, CArray.double(20).randomn!(rng: twin).to_a], out,
                 delta: 1e-14
  end

  def test_printf
    output = run_ruby(<<~'RUBY')
      require "raido/jit"
      z = CA_CMPLX128([Complex(1.5, -2)])
      CArray.jit_for(2) { |i| printf("%03d%% %.1f %x\n", i, z[0], 255) }
    RUBY
    assert_equal "000% 1.5-2.0i ff\n001% 1.5-2.0i ff\n", output
  end

  def test_a_recursive_function_writes_through_its_pointer
    reverse = CArray.jit_function("void reverse(double *v, int64_t low, int64_t high)") do |v, low, high|
      if low < high
        v[low], v[high] = v[high], v[low]
        reverse.call(v, low + 1, high - 1)
      end
    end
    out = CArray.double(3)
    CArray.jit_for(3) do |i|
      w = CArray.double(4)
      4.times { |k| w[k] = k * i }
      reverse.call(w, 0, 3)
      out[i] = w[0]
    end
    assert_cells [0.0, 3.0, 6.0], out
    assert_raises(IndexError) { reverse.call(out, 0, 3) }
  end

  private

  # Compares expressions in `x` and `y`, bit for bit, with what Ruby makes of them.
  def agree_with_ruby(type, pairs, text)
    expressions = text.split(/[;\n]/).map(&:strip)
    xs, ys = pairs.transpose.map { |values| CArray.new(type, [pairs.size]).tap { _1[] = values } }
    out = CArray.new(type, [expressions.size, pairs.size])
    stores = expressions.each_with_index.map { |expression, row| "out[#{row}, i] = #{expression}" }
    source = "->(xs, ys, out) { proc { |i| x, y = xs[i], ys[i]\n#{stores.join("\n")} } }"
    maker = RubyVM::InstructionSequence.compile(source).eval
    CArray.jit_for(pairs.size, &maker.call(xs, ys, out))
    expected = out.copy
    pairs.each_index(&maker.call(xs, ys, expected))
    expressions.zip(expected.to_a, out.to_a) { |name, wanted, found| assert_equal wanted.inspect, found.inspect, name }
  end
end
