# frozen_string_literal: true

require "test_helper"
require "timeout"
require "raido/jit"
require "raido/numo"

# Every face at once, beside the collector, threads, forks and signals.
class ProcessTest < Minitest::Test
  PROGRAM = Raido.compile("entry total (xs: []f64) = f64.sum xs")

  # Each part of the gem makes twice `cells`.
  def tour(cells)
    ones = CArray.float64(cells).fill(1)
    twos = CArray.float64(cells)
    CArray.jit_each { twos = ones + ones }
    [twos.sum, twos.sort_copy.cumsum[-1], PROGRAM.total(twos), Numo::DFloat.cast(twos).sum,
     Raido.grad(ones) { |x| x * x }.sum, Marshal.load(Marshal.dump(twos)).blocks(7).sum.sum,
     twos.group_by_category(ones.categorize).sum[0], CArray.wrap_memory_view(twos).windows(0..0).max.sum].uniq
  end

  def test_under_a_stressed_and_compacting_collector
    tour(9)
    GC.verify_compaction_references(toward: :empty)
    stress_collector
    assert_equal [18.0], tour(9)
  end

  def test_from_several_threads
    sizes = [5, 300_000, 270_000, 1000]
    threads = sizes.map { |cells| Thread.new { Array.new(2) { tour(cells).tap { GC.compact } }.uniq } }
    assert_equal sizes.map { |cells| [[2.0 * cells]] }, threads.map(&:value)
  end

  def test_in_a_child_after_the_parent_has_used_the_pool
    tour(300_000)
    child = fork { exit!(tour(300_000) == [600_000.0] && tour(3) == [6.0]) }
    assert_predicate Timeout.timeout(120) { Process.wait2(child).last }, :success?
  end

  def test_dropped_arrays_of_80_mb_stay_under_a_gigabyte
    peak = run_ruby(<<~RUBY)
      require "raido/carray"
      require "raido/numo"
      program = Raido.compile("entry ramp (n: i64) = iota n")
      cells = CArray.float64(10_000_000)
      [-> { cells + 1 }, -> { Numo::DFloat.zeros(10_000_000) }, -> { program.ramp(10_000_000) }].each do |make|
        20.times { make.call }
      end
      print File.read("/proc/self/status")[/VmHWM:\\s*(\\d+) kB/, 1]
    RUBY
    assert_operator Integer(peak), :<, 1_000_000
  end

  def test_ctrl_c_and_timeout_stop_a_long_reduction
    assert_equal "Timeout::Error Interrupt 3.0", run_ruby(<<~RUBY)
      require "raido/carray"
      require "timeout"
      trap(:INT, "DEFAULT") # A shell starts its background jobs with the signal ignored.
      endless = CArray.float64(1, 1).broadcast_to(2**21, 2**21).lazy.sin
      [-> { Timeout.timeout(0.1) { endless.sum } }, -> { Thread.new { sleep 0.1; Process.kill(:INT, $$) } && endless.max }]
        .each { |work| begin; work.call; rescue Timeout::Error, Interrupt => e; print e.class, " "; end }
      print CA_INT([1, 2]).sum
    RUBY
  end
end
