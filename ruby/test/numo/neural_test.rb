# frozen_string_literal: true

require_relative "numo_helper"

# The engine's tests check the numbers in depth; these check keywords, buffers and errors.
class NeuralTest < NumoTest
  def image(type = DFloat) = type.new(1, 1, 3, 3).seq

  def test_convolutions_in_each_type
    FLOATS.each do |type|
      x = image(type)
      w = type[[[[1, 0], [0, -2]]]]
      assert_array type, [[[[-7.0, -8.0], [-10.0, -11.0]]]], x.conv(w, b: type[1])
      assert_array type, [[[[0.0, -4.0], [-12.0, -12.0]]]], x.conv(w, stride: 2, pad: [1, 1])
      assert_array type, [[[[8.0, 12.0], [20.0, 24.0]]]], x.conv_backward_filter(type.ones(1, 1, 2, 2), w.shape)
      assert_array type, [[[[3.0, 0.0, 0.0], [0.0, -6.0, 0.0]]]],
                   type[[[[3]]]].conv_backward_data(w, stride: 2, out_size: [2, 3])
    end
  end

  def test_pooling
    x = image
    assert_cells [[[[4.0, 5.0], [7.0, 8.0]]]], y = x.max_pool(2, stride: 1)
    assert_cells [[[[0.0, 0.0, 0.0], [0.0, 4.0, 5.0], [0.0, 7.0, 8.0]]]], x.max_pool_backward(y, y, [2, 2], stride: 1)
    assert_cells [[[[0.0, 1.5], [4.5, 6.0]]]], x.avg_pool(2, pad: 1)
    assert_cells [[[[0.0, 0.75], [2.25, 6.0]]]], y = x.avg_pool(2, pad: 1, pad_value: 0)
    assert_equal y, x.pooling_forward(1, 2, pad: 1)
    assert_equal x.new_fill(0.25), x.avg_pool_backward(y, y.new_ones, 2, pad: 1, pad_value: 0)
    assert_equal x.avg_pool_backward(y, y, 2, pad: 1), x.pooling_backward(2, y, y, 2, pad: 1)
    assert_raises(RuntimeError) { x.avg_pool(2, pad_value: 1) }
    assert_raises(ArgumentError) { x.pooling_forward(4, 2) }
  end

  def test_batch_norm_writes_its_statistics
    x = HFloat[[1, 0], [3, 8]]
    gamma, beta, running_mean, running_var = SFloat[[1, 2], [0, 5], [0, 0], [1, 1]].split(4).map { _1.flatten.dup }
    mean, inv_std = Array.new(2) { SFloat.new(1, 2) }
    y = x.batch_norm(gamma, beta, running_mean:, running_var:, mean:, inv_std:, eps: 0, decay: 0.5)
    assert_array HFloat, [[-1.0, 3.0], [1.0, 7.0]], y
    assert_equal [[[2, 4]], [[1, 0.25]], [1, 2], [1.5, 16.5]], [mean, inv_std, running_mean, running_var].map(&:to_a)
    assert_equal y, x.fixed_batch_norm(gamma, beta, mean, SFloat[1, 16], eps: 0)

    gx, ggamma, gbeta = x.batch_norm_backward(gamma, x, mean:, inv_std:)
    assert_array HFloat, [[0.0, 0.0], [0.0, 0.0]], gx
    assert_array SFloat, [2.0, 8.0], ggamma
    assert_array SFloat, [4.0, 8.0], gbeta
  end

  def test_a_parameter_of_the_wrong_type_is_named
    x = HFloat.ones(2, 2)
    good = SFloat.ones(2)
    bad = HFloat.ones(2)
    calls = { gamma: -> { x.batch_norm(bad, good) }, beta: -> { x.batch_norm(good, [1, 1]) },
              var: -> { x.fixed_batch_norm(good, good, good, bad) },
              ggamma: -> { x.batch_norm_backward(good, x, ggamma: bad) } }
    %i[running_mean running_var mean inv_std].each { |name| calls[name] = -> { x.batch_norm(good, good, name => bad) } }
    calls.each { |name, call| assert_match(/\A#{name} must be Numo::SFloat/, assert_raises(TypeError, &call).message) }
    assert_match(/\Aw must be Numo::DFloat/, assert_raises(TypeError) { image.conv(image(SFloat)) }.message)
  end

  def test_a_buffer_takes_the_result_even_if_it_is_the_input
    x = image
    assert_same x, x.conv(DFloat.ones(1, 1, 1, 3), pad: [0, 1], y: x)
    assert_cells [[[[1.0, 3.0, 3.0], [7.0, 12.0, 9.0], [13.0, 21.0, 15.0]]]], x
    assert_cells [[[[21.0]]]], x.max_pool(3, y: DFloat.new(1, 1, 1, 1))
  end

  def test_a_refused_call_changes_nothing
    x = DFloat[[1, 0], [3, 8]]
    ones = DFloat.ones(2)
    running_mean, mean = Array.new(2) { DFloat.zeros(2) }
    assert_raises(NArray::ShapeError) { x.batch_norm(ones, ones, running_mean:, mean:, y: DFloat.zeros(4)) }
    assert_raises(NArray::ShapeError) { x.batch_norm(ones, ones, running_mean:, y: DFloat.zeros(2, 2).transpose) }
    assert_raises(NArray::ShapeError) { x.batch_norm(ones, ones, running_mean:, mean:, running_var: DFloat.ones(3)) }
    assert_raises(RuntimeError) { x.batch_norm(ones, ones, running_mean:, mean:, inv_std: DFloat.ones(2).freeze) }
    assert_equal [[0, 0], [0, 0]], [running_mean.to_a, mean.to_a]
  end

  def test_bad_geometry
    assert_raises(NArray::ShapeError) { image.conv(DFloat.ones(1, 2, 2, 2)) }
    assert_raises(NArray::ShapeError) { image.max_pool(4) }
    assert_raises(NArray::DimensionError) { image.batch_norm(DFloat[1], DFloat[1], axis: [0, 4]) }
    [{ stride: 0 }, { pad: -1 }, { pad: [1, 1, 1] }, { dilation: 2 }].each do |options|
      assert_raises(ArgumentError) { image.conv(image, **options) }
    end
    assert_raises(NoMemoryError) { image.conv(image, pad: 10**8) }
  end

  def test_cumo_has_the_methods_as_functions
    assert_equal "true [[[[3.0]]]] Cumo::SFloat\n", run_ruby(<<~RUBY, env: { "RAIDO_DEVICE" => "cpu" })
      require "raido/cumo"
      y = Cumo::CUDA::CUDNN.max_pool(Cumo::SFloat.new(1, 1, 2, 2).seq, 2, stride: 1)
      puts [Cumo::CUDA::CUDNN.available?, y.to_a.inspect, y.class].join(" ")
    RUBY
  end

  def test_the_example_learns
    example = File.expand_path("../../../examples/ruby/convnet.rb", __dir__)
    assert_operator run_ruby("load #{example.inspect}")[/(\d+) of 100/, 1].to_i, :>=, 80
  end
end
