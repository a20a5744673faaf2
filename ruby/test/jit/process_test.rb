# frozen_string_literal: true

require "test_helper"
require "timeout"
require "raido/jit"

# Kernels among threads, signals, forks and the collector.
class ProcessTest < Minitest::Test
  def scaled(a, gain) = CArray.jit_map { a * gain }

  # Each cell is iterated until it is negative, which a positive one never is.
  def spin(cells)
    CArray.jit_each do
      x = cells
      x = (x * 0.5) + 1.0 while x >= 0.0
      cells = x
    end
  end

  def recur(state, count) = CArray.jit_for(count) { |i| state[] = (state[] * 0.5) + (i % 3) }

  def test_timeout_stops_parallel_and_serial_loops
    spin(CArray.float64(100_000) - 1)
    recur(state = CScalar.float64, 1)
    cells = CArray.float64(100_000)

    assert_raises(Timeout::Error) { Timeout.timeout(0.05) { spin(cells) } }
    assert_raises(Timeout::Error) { Timeout.timeout(0.05) { recur(state, 2**60) } }
    assert_kind_of CArray::JIT::CompiledKernel, spin(cells - 1)
  end

  def test_ctrl_c_stops_a_kernel_and_a_handled_signal_does_not
    assert_equal "interrupted\ntrue\n", run_ruby(<<~RUBY)
      require "raido/jit"
      trap(:INT, "DEFAULT") # A shell starts its background jobs with the signal ignored.
      state = CScalar.int64
      count = ->(n) { CArray.jit_for(n) { |i| state[] = state[] * 3 + i } && state[] }
      expected = count.call(50_000_000)
      begin
        Thread.new { sleep 0.05; Process.kill(:INT, Process.pid) }
        count.call(2**60)
      rescue Interrupt
        puts "interrupted"
      end
      trap(:USR1) { nil }
      Thread.new { loop { Process.kill(:USR1, Process.pid); sleep 0.002 } }
      state[] = 0
      p count.call(50_000_000) == expected
    RUBY
  end

  def test_threads_share_a_block
    sums = Array.new(4) do |number|
      Thread.new { Array.new(20) { |turn| scaled(CArray.float64(turn.even? ? 10 : 50_000) + 1, number.to_f).mean } }
    end

    assert_equal [[0.0], [1.0], [2.0], [3.0]], sums.map { _1.value.uniq }
  end

  def test_a_thread_that_is_killed_stops_its_kernel
    spin(CArray.float64(8) - 1)
    cells = CArray.float64(100_000)
    thread = Thread.new { spin(cells) }
    sleep 0.02
    cells = nil
    GC.start

    assert_nil thread.kill.value
  end

  def test_the_collector_may_run_and_move_anything
    a = CA_DOUBLE([1, 2])
    offset = ->(x) { x + Float::EPSILON }
    apply = -> { CArray.jit_map { offset.call(a) * 2 } }
    expected = apply.call.to_a
    kernel = spin(a - 9)
    GC.compact
    stress_collector

    assert_cells expected, apply.call
    assert_same kernel, spin(a - 9)
  end

  def test_a_plan_keeps_no_array_alive
    tag = Module.new
    Thread.new { 20.times { scaled(CArray.float64(4).extend(tag), 2.0) } }.join
    GC.start

    assert_operator ObjectSpace.each_object(tag).count, :<, 3
  end

  def test_a_child_of_fork_runs_and_compiles
    a = CArray.float64(200_000) + 1
    scaled(a, 2.0)
    child = fork { exit!(scaled(a, 2.0).sum == 400_000 && CArray.jit_map { a - 0.25 }.sum == 150_000) }

    assert_predicate Process.wait2(child).last, :success?
  end

  def test_other_ractors_are_refused
    assert_equal "kernels run only in the main Ractor\n", run_ruby(<<~RUBY)
      require "raido/jit"
      def twice(a) = CArray.jit_map { a * 2 }
      twice(CArray.float64(1))
      ractor = Ractor.new { twice(CArray.float64(1)) rescue $!.message }
      puts ractor.respond_to?(:value) ? ractor.value : ractor.take
    RUBY
  end

  def test_blocks_typed_in_irb
    input = %(require "raido/jit"\na = CA_INT64([1, 2])\nputs(CArray.jit_map do\n  a * 21\nend.to_a.inspect)\n)
    output, = Open3.capture2e(*ruby_command, "-rirb", "-e", "IRB.start", "--", "-f", stdin_data: input)

    assert_includes output, "[21, 42]"
  end

  def test_the_cache_and_a_missing_compiler
    environment = { "RAIDO_CACHE" => nil, "RAIDO_TIER" => "interpret", "RAIDO_REASSOCIATE" => "0" }
    expected = %([false, 1, true, 1, 0]\n"another user"\n"cannot find the C compiler"\n)

    assert_equal expected, run_ruby(<<~RUBY, env: environment)
      require "raido/carray"
      require "carray/jit"
      jit = CArray::JIT
      jit.cache_root = "kept"
      a = CArray.float64(2)
      attempt = -> { CArray.jit_each { a = 1.0 } }
      attempt.call
      p [jit.reassociate, jit.cache_entry_count, jit.cache_byte_size > 0, jit.clear_cache, jit.cache_entry_count]
      [-> { File.chmod(0o777, jit.cache_directory) }, -> { ENV["RAIDO_CC"] = "no-such-cc" }].each do |spoil|
        spoil.call
        jit.clear_registry
        attempt.call
      rescue jit::CompilationError => e
        p e.message[/another user|cannot find the C compiler/]
      end
    RUBY
  end
end
