# frozen_string_literal: true

require "test_helper"
require "timeout"
require "raido/carray"
require "raido/numo"

class ProgramTest < Minitest::Test
  PROGRAM = Raido.compile(<<~FUTHARK)
    entry scale (xs: [][]f32) (by: f32) = map (map (* by)) xs
    entry extent (xs: []i32) = (i32.minimum xs, i32.maximum xs, length xs > 2)
    entry bump (xs: *[]i32) = xs with [0] = xs[0] + 1
    entry peek (xs: []i32) (at: i64) = #[unsafe] xs[at]
    entry call (n: i64) = iota n
    entry spin (n: i64) = loop x = 0.5f64 for _i < n do 3.9 * x * (1 - x)
  FUTHARK

  def test_results_follow_the_face_of_the_arguments
    assert_equal CA_FLOAT32([[2], [4]]), PROGRAM.scale(CA_FLOAT32([[1, 2]]).T, 2)
    assert_instance_of Numo::SFloat, PROGRAM.scale(Numo::SFloat[[1]], 0.5)
    assert_equal [-1, 5, true], PROGRAM.extent(CA_INT32([4, -2, 0]).lazy + 1)
    assert_equal CA_INT64([0, 1]), PROGRAM.call(:call, 2)
    assert_instance_of Numo::Int64, PROGRAM.call("call", 2, as: Numo::NArray)
    assert_equal %w[bump call extent peek scale spin], PROGRAM.entries.sort
  end

  def test_a_consumed_argument_is_left_as_it_was
    cells = CA_INT32([1])
    assert_equal [[2], [1]], [PROGRAM.bump(cells).to_a, cells.to_a]
  end

  def test_unsafe_is_ignored
    error = assert_raises(Raido::ProgramError) { PROGRAM.peek(CA_INT32([1]), 2**40) }
    assert_match(/out of bounds.*:4:/m, error.message)
  end

  def test_bad_calls
    assert_match(/takes \[\]i32/, assert_raises(ArgumentError) { PROGRAM.extent(CA_INT64([1])) }.message)
    assert_match(/masked/, assert_raises(ArgumentError) { PROGRAM.extent(CA_INT32([UNDEF])) }.message)
    assert_raises(ArgumentError) { PROGRAM.extent }
    assert_raises(ArgumentError) { PROGRAM.call(:absent) }
    assert_raises(TypeError) { PROGRAM.extent([1]) }
    assert_raises(TypeError) { PROGRAM.call(:call, 1, as: String) }
    assert_match(/bool/, assert_raises(Raido::CompileError) { Raido.compile("entry f = 1i32 + true") }.message)
  end

  def test_files_and_their_imports
    Dir.mktmpdir do |folder|
      File.write(File.join(folder, "half.fut"), "def half (x: f64) = x / 2")
      File.write(File.join(folder, "main.fut"), %(import "half"\ndef main = half))
      assert_equal 1.5, Raido.load(File.join(folder, "main.fut")).main(3)
      assert_raises(Raido::CompileError) { Raido.load(File.join(folder, "absent.fut")) }
    end
  end

  def test_a_timeout_stops_one_call_and_no_other
    other = Thread.new { Array.new(20) { PROGRAM.spin(100_000) }.uniq }
    assert_raises(Timeout::Error) { Timeout.timeout(0.1) { PROGRAM.spin(2**60) } }
    assert_equal [PROGRAM.spin(100_000)], other.value
  end
end
