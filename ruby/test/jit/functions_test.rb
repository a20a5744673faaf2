# frozen_string_literal: true

require "test_helper"
require "fiddle"
require "raido/jit"

class FunctionsTest < Minitest::Test
  JIT = CArray::JIT
  Unsupported = JIT::Unsupported
  SLOPE = 2.0

  DOUBLED = CArray.jit_function("double doubled(double)") do |x|
    raise "negative" if x < 0

    x * SLOPE
  end

  def from_c(function) = Fiddle::Function.new(function.pointer, [Fiddle::TYPE_DOUBLE], Fiddle::TYPE_DOUBLE)

  def test_a_function_is_called_from_ruby_a_kernel_a_function_and_c
    a = CA_DOUBLE([1, 2])
    again = CArray.jit_function("double (*)(double)") { |x| DOUBLED.call(x) + 1 }

    assert_equal [6.0] * 4, [DOUBLED.call(3), DOUBLED[3.0], DOUBLED.block.call(3.0), from_c(DOUBLED).call(3.0)]
    assert_cells [3.0, 5.0], (CArray.jit_map { again.call(a) })
    assert_equal "negative", assert_raises(RuntimeError) { again.call(-1) }.message
  end

  def test_arguments_are_checked
    narrow = CArray.jit_function("unsigned char (*)(short unsigned int n)") { |n| n + 1 }

    assert_equal [0, 3], [narrow.call(255), narrow.call(2.5)]
    assert_raises(RangeError) { narrow.call(-1) }
    assert_raises(TypeError) { narrow.call("1") }
    assert_raises(TypeError) { narrow.call(UNDEF) }
    assert_raises(ArgumentError) { narrow.call }
  end

  def test_complex_numbers_by_value
    rotate = CArray.jit_function("double complex (*)(float _Complex z)") { |z| z * 1i }

    assert_equal Complex(-2.0, 1.0), rotate.call(Complex(1, 2))
  end

  def test_prototypes_that_are_refused
    ["j0", "double (double)", "long double f(double)", "short long f(int)", "float64_t f(int)", "char *f(int)",
     "int f(int, ...)", "int f(int,)", "int f(void x)", "int f(struct s x)", "int f(int); 1", "", :j0].each do |text|
      assert_raises(Unsupported, text.inspect) { CArray.jit_function(text) { |x| x } }
    end
  end

  def test_a_body_may_not_hold_what_can_change
    gain = 2.0
    table = CArray.float64(1)

    assert_match(/`gain`/, assert_raises(Unsupported) { CArray.jit_function("double (*)(void)") { gain } }.message)
    assert_match(/`table`/, assert_raises(Unsupported) { CArray.jit_function("double (*)()") { table[0] } }.message)
  end

  def test_one_block_makes_a_function_for_each_callee
    wrap = ->(inner) { CArray.jit_function("double (*)(double)") { |x| inner.call(x) } }
    floor = CArray.jit_extern("double floor(double)")
    ceil = CArray.jit_extern("double ceil(double)")

    assert_equal [1.0, 2.0], [floor, ceil].map { wrap.call(_1).call(1.5) }
    assert_equal wrap.call(floor), wrap.call(floor)
  end

  COPY = CArray.jit_function("int (*)(double *to, const double from[2], long n)") do |to, from, n|
    n.times { |i| to[i] = from[i] } if to
    to.nil? ? 0 : 1
  end

  def test_pointers_take_arrays_views_and_nil
    grid = CArray.float64(2, 2)

    assert_equal [1, 0], [COPY.call(grid[nil, 1], CA_DOUBLE([1, 2]), 2), COPY.call(nil, grid, 2)]
    assert_cells [[0.0, 1.0], [0.0, 2.0]], grid
    a = CA_DOUBLE([7, 0, 0, 0])
    COPY.call(a[1..3], a, 3)

    assert_cells [7.0] * 4, a
  end

  def test_pointers_are_checked
    a = CArray.float64(2)

    assert_raises(IndexError) { COPY.call(a, CArray.float64(9), 3) }
    assert_raises(IndexError) { COPY.call(a, nil, 1) }
    assert_raises(FrozenError) { COPY.call(a.copy.freeze, a, 1) }
    [CArray.float64(1), CArray.int32(2), CA_DOUBLE([1, 2]).tap { _1[0] = UNDEF }, 4096, "text"].each do |from|
      assert_raises(Unsupported) { COPY.call(a, from, 1) }
    end
  end

  def test_a_kernel_hands_a_whole_array_to_a_pointer
    line = CArray.jit_function("double (*)(double x, const double c[2])") { |x, c| c[0] + (c[1] * x) }
    x = CA_DOUBLE([0, 1, 2])
    coefficients = CA_DOUBLE([[1, 0], [10, 0]])[nil, 0]

    assert_cells [1.0, 11.0, 21.0], (CArray.jit_map { line.call(x, coefficients) })
  end

  def test_deep_recursion_is_an_error_on_any_stack
    depth = CArray.jit_function("long depth(long)") { |n| n == 0 ? 0 : (depth.call(n - 1) ^ n) + 1 }
    overflow = -> { assert_raises(SystemStackError) { depth.call(-1) } }

    assert_equal depth.block.call(100), depth.call(100)
    overflow.call
    Thread.new(&overflow).join
    Fiber.new { overflow.call }.resume
  end

  def test_foreign_functions
    a = CA_DOUBLE([3, 5])
    apply = ->(f) { CArray.jit_map { f.call(a, 4.0) } }
    hypot = CArray.jit_extern("double hypot(double, double);", from: "libm")
    fmax = CArray.jit_extern("extern double fmax(double x, double y)", from: Fiddle::Handle::DEFAULT)

    assert_equal [5.0, 4.0], [apply.call(hypot)[0], apply.call(fmax)[0]]
    assert_equal 5, CArray.jit_extern("size_t strlen(const char *)").call("hello")
    assert_match(/from:/, assert_raises(Unsupported) { CArray.jit_extern("int no_such_symbol(int)") }.message)
    assert_raises(Unsupported) { CArray.jit_extern("double cos(double)", from: "no_such_library") }
    assert_raises(Unsupported) { CArray.jit_extern("double cos(double)", from: 42) }
    assert_raises(Unsupported) { CArray.jit_extern("double (*)(double)") }
  end

  def test_c_sorts_with_a_compiled_comparison
    qsort = CArray.jit_extern("void qsort(void *base, size_t n, size_t size, int (*)(const void *, const void *))")
    descending = CArray.jit_function("int (*)(const int32_t *a, const int32_t *b)") do |a, b|
      raise "zero" if a[0] == 0 || b[0] == 0

      b[0] - a[0]
    end
    a = CA_INT32([2, 9, 4])
    descending.watching { qsort.call(a, 3, 4, descending) }

    assert_cells [9, 4, 2], a
    assert_raises(RuntimeError) { descending.watching { qsort.call(CA_INT32([1, 0]), 2, 4, descending.pointer) } }
  end

  def test_a_failure_stands_until_its_window_closes
    raw = from_c(DOUBLED)
    answers = []
    error = assert_raises(RuntimeError) do
      DOUBLED.watching(stand_in: -7) do
        answers << raw.call(1.0) << raw.call(-1.0) << raw.call(1.0) << DOUBLED.call(1.0)
        answers << DOUBLED.watching { raw.call(2.0) } << Thread.new { raw.call(3.0) }.value
        raise ArgumentError, "a consequence"
      end
    end

    assert_equal ["negative", [2.0, -7.0, -7.0, 2.0, 4.0, 6.0]], [error.message, answers]
    assert_equal(2.0, DOUBLED.watching { raw.call(1.0) })
  end

  def test_a_hook_is_told_once
    told = []
    hook = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_VOID, [Fiddle::TYPE_VOIDP]) { |data| told << data.to_i }
    DOUBLED.on_error(hook, 42)
    2.times { from_c(DOUBLED).call(-1.0) }

    assert_equal [42], told
    2.times { assert_raises(RuntimeError) { DOUBLED.report_error } }
  ensure
    DOUBLED.on_error(nil).clear_error
  end

  def test_exported_c_stands_alone
    Dir.mktmpdir do |folder|
      sources = { twice: DOUBLED, copy: COPY }.map do |name, function|
        File.join(folder, "#{name}.c").tap { File.write(_1, function.c_source_as(name)) }
      end
      system("cc", "-shared", "-fPIC", *sources, "-o", library = File.join(folder, "both.so"), exception: true)
      twice = CArray.jit_extern("double twice(double)", from: library)
      a = CArray.float64(2)
      CArray.jit_extern("int copy(double *, const double *, long)", from: library).call(a, CA_DOUBLE([1, 2]), 2)

      assert_equal [8.0, 0.0, [1.0, 2.0]], [twice.call(4), twice.call(-4), a.to_a]
    end
    assert_raises(Unsupported) { DOUBLED.c_source_as("a b") }
  end

  def dot(x, y, n = x.size)
    CArray.jit_call("double (*)(const double *x, const double *y, size_t n)") do
      total = 0.0
      n.times { |i| total += x[i] * y[i] }
      total
    end
  end

  def test_jit_call_reads_the_locals_each_time
    assert_equal [5.0, 11.0], [dot(CA_DOUBLE([1, 2]), CA_DOUBLE([1, 2])), dot(CA_DOUBLE([1, 2]), CA_DOUBLE([3, 4]))]
    assert_match(/`absent`/, assert_raises(Unsupported) { CArray.jit_call("int (*)(int absent)") { 1 } }.message)
    assert_match(/no name/, assert_raises(Unsupported) { CArray.jit_call("int (*)(int)") { 1 } }.message)
  end

  def test_a_provider_is_asked_once_for_a_site
    asked = []
    JIT.call_provider = ->(_prototype, _block, names) { (asked << names) && ->(*, n) { -n } }

    assert_equal [-1, -2, [%i[x y n]]], [dot(nil, nil, 1), dot(nil, nil, 2), asked]
    JIT.call_provider = ->(*) {}

    assert_equal 4.0, dot(CA_DOUBLE([2]), CA_DOUBLE([2]))
  ensure
    JIT.call_provider = nil
  end
end
