# frozen_string_literal: true

require "test_helper"
require "raido/carray"

class DeviceTest < Minitest::Test
  def setup
    skip "there is no OpenCL device" unless Raido.devices.include?("opencl:0")
  end

  def test_results_follow_their_operands
    here = CArray.float64(4).seq.to_device(:cpu)
    there = here.to_device(:opencl)

    assert_same there, there.to_device("opencl:0")
    assert_equal %w[cpu opencl:0 opencl:0], [here + 1, there + here, there[1..]].map(&:device)
    assert_cells [0.0, 2.0, 4.0, 6.0], (there + here).to_device(:cpu)
    assert_equal "opencl:0", (here.lazy * 2).to_device(:opencl).device
  end

  def test_cells_and_masks_stay_coherent
    there = CArray.float64(3).seq.to_device(:opencl)
    doubled = there + there
    doubled[0] = 7
    doubled[2] = UNDEF

    assert_equal [7.0, 3.0, UNDEF], (doubled + there).to_a
  end

  def test_the_default_device_is_restored_after_an_exception
    before = Raido.device

    assert_equal "opencl:0", Raido.with_device(:opencl) { CArray.float64(2).device }
    assert_raises(IOError) { Raido.with_device(:opencl) { raise IOError } }
    assert_equal before, Raido.device
    assert_nil Raido.synchronize(:opencl)
  end

  def test_a_wrong_name_is_refused
    assert_match(/`metal` is no device/, assert_raises(ArgumentError) { Raido.device = :metal }.message)
    assert_match(/no opencl device `#9`/, assert_raises(RuntimeError) { CArray.int8(1).to_device("opencl:9") }.message)
    assert_raises(TypeError) { Raido.device = 0 }
  end

  def test_the_child_of_a_fork_gets_an_error
    there = CArray.float64(4).seq.to_device(:opencl)
    child = fork do
      there + there
    rescue RuntimeError => e
      exit!(e.message.include?("after `fork`"))
    ensure
      exit!(false)
    end

    assert_predicate Process.wait2(child).last, :success?
  end
end
