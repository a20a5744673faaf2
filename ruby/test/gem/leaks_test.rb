# frozen_string_literal: true

require "test_helper"

# Repeated calls, failing ones too, leave the process no larger.
class LeaksTest < Minitest::Test
  CALLS = FULL ? 1_000_000 : 10_000

  # The allocators' own swings. With the full count it is eight bytes for each call.
  SLACK_KILOBYTES = 8000

  # Prints what the calls add: kilobytes, mappings, descriptors and Ruby's objects.
  MEASURE = <<~'RUBY'
    def holdings
      GC.start
      [File.read("/proc/self/status")[/RssAnon:\s*(\d+)/, 1].to_i, File.foreach("/proc/self/maps").count,
       Dir.children("/proc/self/fd").size, GC.stat(:heap_live_slots)]
    end

    def refused
      yield
    rescue StandardError
      nil
    else
      abort "the call did not fail"
    end

    def measure(calls, &)
      (calls / 2).times(&)
      before = holdings
      calls.times(&)
      puts holdings.zip(before).map { |now, earlier| now - earlier }
    end
  RUBY

  def assert_steady(source, calls: CALLS)
    printed = run_ruby("#{MEASURE}CALLS = #{calls}\n#{source}")
    kilobytes, mappings, descriptors, objects = printed.split.map { |line| Integer(line) }
    assert kilobytes < SLACK_KILOBYTES && mappings < 40 && descriptors < 4 && objects < 500, printed
  end

  def test_carray
    assert_steady <<~RUBY
      require "raido/carray"
      cells, zeros = CArray.double(100).seq!, CArray.int32(2)
      measure(CALLS) do |call|
        (cells[0..call % 97].lazy * call).sum
        refused { zeros / zeros }
        refused { cells[0] = "text" }
      end
    RUBY
  end

  def test_numo
    assert_steady <<~RUBY
      require "raido/numo"
      cells = Numo::DFloat.new(100).seq
      measure(CALLS) do |call|
        (cells[0..call % 97] * call).sort.to_a
        refused { cells.reshape(101 + call) }
      end
    RUBY
  end

  def test_kernels
    assert_steady <<~RUBY
      require "raido/carray/jit"
      cells = CArray.int64(8).seq!
      divide = ->(by) { CArray.jit_map { cells / by } }
      measure(CALLS) { |call| call.odd? ? divide.call(call) : refused { divide.call(0) } }
    RUBY
  end

  def test_futhark
    assert_steady <<~RUBY
      require "raido/carray"
      program, cells = Raido.compile("def main (xs: []f64) (i: i64) = map (+ xs[i]) xs"), CArray.double(8)
      measure(CALLS) { |call| call.odd? ? program.main(cells, 1) : refused { program.main(cells, -1) } }
    RUBY
  end
end
