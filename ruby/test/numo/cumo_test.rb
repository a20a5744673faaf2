# frozen_string_literal: true

require_relative "numo_helper"

ENV["RAIDO_DEVICE"] ||= "cpu"
require "raido/cumo"

# What Cumo does differently from Numo.
class CumoTest < NumoTest
  def test_results_without_axes_are_arrays_until_compatible_mode
    array = Cumo::DFloat[3, 1]
    results = -> { [array[0], array.sum, array.argmin, array.gt(2).count_true, Cumo::RObject[1].sum] }
    assert_equal [Cumo::DFloat, Cumo::DFloat, Cumo::Int32, Cumo::UInt64, Cumo::RObject], results.call.map(&:class)
    assert_cells [3.0, 4.0, 1], [array.aref_cpu(0), Float(array.sum), array.gt(2).count_true_cpu]
    Cumo.enable_compatible_mode
    assert_cells [3.0, 4.0, 1, 1, 1], results.call
  ensure
    Cumo.disable_compatible_mode
  end

  def test_conventions
    assert_instance_of Cumo::Int16, Cumo::Int8[1] + Cumo::UInt8[1]
    assert_cells [[-3], [-4], [1]], [Cumo::Int32[-7] / 2, *Cumo::Int32[-7].divmod(2)].map(&:to_a)
    assert_equal [true, false], (Cumo::DFloat[1].then { |array| [array.free, array.free] })
  end

  def test_errors_are_its_own
    assert_raises(Cumo::NArray::ShapeError) { Cumo::DFloat[1, 2] + Cumo::DFloat[1, 2, 3] }
    assert_raises(Cumo::NArray::DimensionError) { Cumo::DFloat.new(*[1] * 13) }
    assert_raises(Cumo::CUDA::OutOfMemoryError) { Cumo::DFloat.new(2**50).allocate }
    assert_raises(Cumo::CUDA::RuntimeError) { Cumo::CUDA::Device.new(99).use }
  end

  def test_the_namespaces_convert_to_each_other
    assert_array Cumo::SFloat, [1.0], Cumo::SFloat.cast(Int8[1])
    assert_array Int8, [1], NArray.cast(Cumo::Int8[1])
  end

  def test_a_missing_device_is_a_load_error_that_defines_nothing
    assert_match(/set RAIDO_DEVICE=cpu or opencl nil\z/, run_ruby(<<~RUBY, env: { "RAIDO_DEVICE" => "cuda:99" }))
      begin
        require "raido/cumo"
      rescue LoadError => e
        print e.message, " ", defined?(Cumo).inspect
      end
    RUBY
  end

  def test_the_pool_can_be_turned_off
    pool = Cumo::CUDA::MemoryPool
    assert_equal [true, false, false, true], [pool.disable, pool.enabled?, pool.enable, pool.enabled?]
  end

  def test_cumo_is_on_the_named_device_and_numo_on_the_cpu
    skip "there is no OpenCL device" unless Raido.devices.include?("opencl:0")
    assert_equal "opencl:0 cpu cpu [2.0, 4.0] true 0", run_ruby(<<~RUBY, env: { "RAIDO_DEVICE" => "opencl" })
      require "raido/numo"
      require "cumo"
      doubled = Cumo::CUDA::Device.new.with { Cumo::SFloat[1, 2] * 2 }
      Cumo::CUDA::Runtime.cudaDeviceSynchronize
      GC.disable
      pool = Cumo::CUDA::MemoryPool.tap(&:free_all_blocks)
      figures = [pool.used_bytes > 0, pool.free_bytes]
      print [doubled.device, (Numo::SFloat.ones(2) + [1, 2]).device, Numo::SFloat.cast(doubled).device,
             doubled.to_a.inspect, *figures].join(" ")
    RUBY
  end
end
