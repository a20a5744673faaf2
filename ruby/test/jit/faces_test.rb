# frozen_string_literal: true

require "test_helper"
require "raido/jit"

# Operands of another library, and operands that live on a device.
class FacesTest < Minitest::Test
  def test_results_belong_to_their_operands_library
    assert_equal <<~OUTPUT, run_ruby(<<~RUBY)
      [Numo::DFloat, [[10.0, 21.0], [12.0, 23.0]]]
      [CArray, [[1.0, 3.0], [3.0, 5.0]]]
      [Numo::Int32, [[0, 0], [0, 1]]]
      [Numo::DFloat, [[2.0, 3.0], [6.0, 11.0]]]
    OUTPUT
      require "raido/jit"
      require "raido/numo"
      add = ->(a, b) { CArray.jit_map { a + b } }
      m = Numo::DFloat.new(2, 2).seq
      [add.call(m, Numo::DFloat[10, 20]), add.call(m, CA_DOUBLE([1, 2])),
       Numo::Int32.new(2, 2).jit_init { |i, j| i * j },
       CArray.jit_contract { |i, j, k| m[i, k] * m[k, j] }].each { p [_1.class, _1.to_a] }
    RUBY
  end

  # Without a C compiler, only what runs on the device succeeds.
  def test_kernels_follow_their_arrays_to_a_device
    skip "there is no OpenCL device" unless run_ruby('require "raido"; p Raido.devices').include?("opencl:0")

    assert_equal <<~OUTPUT, run_ruby(<<~RUBY, env: { "RAIDO_CC" => "no-such-cc" })
      ["opencl:0", [UNDEF, 2.0, 2.0, UNDEF]]
      [1.0, 2.0, 6.0, 8.0]
      CArray::JIT::CompilationError
    OUTPUT
      require "raido/jit"
      a = CA_DOUBLE([1, 2, 3, 4]).to_device("opencl")
      slope = CArray.jit_stencil(a) { |w| w[1] - w[-1] }
      p [slope.device, slope.to_a]
      tail = a[2..3]
      CArray.jit_each { tail *= 2 }
      p a.to_a
      begin
        CArray.jit_for(1...4) { |i| a[i] += a[i - 1] }
      rescue CArray::JIT::CompilationError => e
        p e.class
      end
    RUBY
  end
end
