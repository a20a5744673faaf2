# frozen_string_literal: true

# Trains a small convolutional network to tell the direction of stripes in noisy images.
#
#   ruby examples/ruby/convnet.rb [STEPS]

require "raido/numo"

Floats = Numo::SFloat
SIDE = 12
CLASSES = 4
CHANNELS = 6

# Images of shape [count, 1, SIDE, SIDE], and for each of them a row that is one at its class.
def draw(count)
  labels = Numo::Int32.new(count).rand(CLASSES)
  angle = Floats.cast(labels).reshape(count, 1, 1, 1) * (Math::PI / CLASSES)
  across = (Floats.new(SIDE).seq * Numo::NMath.cos(angle)) + (Floats.new(SIDE, 1).seq * Numo::NMath.sin(angle))
  stripes = Numo::NMath.sin((across * 1.3) + Floats.new(count, 1, 1, 1).rand(2 * Math::PI))
  [stripes + Floats.new(count, 1, SIDE, SIDE).rand_norm, Floats.eye(CLASSES)[labels, true].dup]
end

# Convolution, batch normalisation, ReLU and maximum pooling.
class Block
  AXES = [0, 2, 3].freeze

  def initialize(inputs, outputs)
    @weights = Floats.new(outputs, inputs, 3, 3).rand_norm(0, Math.sqrt(2.0 / (9 * inputs)))
    @gamma, @running_var = Array.new(2) { Floats.ones(outputs) }
    @beta, @running_mean = Array.new(2) { Floats.zeros(outputs) }
  end

  def predict(x)
    x.conv(@weights, pad: 1).fixed_batch_norm(@gamma, @beta, @running_mean, @running_var, axis: AXES)
     .clip(0, nil).max_pool(2)
  end

  def forward(x)
    @input = x
    @convolved = x.conv(@weights, pad: 1)
    @active = @convolved.batch_norm(@gamma, @beta, running_mean: @running_mean, running_var: @running_var, axis: AXES)
                        .clip(0, nil)
    @output = @active.max_pool(2)
  end

  # Takes a step against the gradient, and gives the gradient for the input.
  def backward(gradient, rate)
    gradient = @active.max_pool_backward(@output, gradient, 2) * @active.gt(0)
    gradient, for_gamma, for_beta = @convolved.batch_norm_backward(@gamma, gradient, axis: AXES)
    for_input = gradient.conv_transpose(@weights, pad: 1)
    @weights -= rate * @input.conv_grad_w(gradient, @weights.shape, pad: 1)
    @gamma -= rate * for_gamma
    @beta -= rate * for_beta
    for_input
  end
end

# Two blocks, the mean of each channel, and a linear layer with a softmax.
class Network
  def initialize
    @blocks = [Block.new(1, CHANNELS), Block.new(CHANNELS, CHANNELS)]
    @readout = Floats.new(CHANNELS, CLASSES).rand_norm(0, 0.3)
  end

  def predict(images) = @blocks.inject(images) { |x, block| block.predict(x) }.mean(2, 3).dot(@readout)

  # Takes one step, and gives the cross-entropy before it.
  def train(images, targets, rate)
    count = images.shape[0]
    maps = @blocks.inject(images) { |x, block| block.forward(x) }
    means = maps.avg_pool(SIDE / 4)
    features = means.reshape(count, CHANNELS)
    chances = softmax(features.dot(@readout))

    error = (chances - targets) / count
    gradient = maps.avg_pool_backward(means, error.dot(@readout.transpose).reshape(*means.shape), SIDE / 4)
    @readout -= rate * features.transpose.dot(error)
    @blocks.reverse.inject(gradient) { |later, block| block.backward(later, rate) }
    -Numo::NMath.log(chances.mulsum(targets, axis: 1)).mean
  end

  private

  def softmax(scores)
    weights = Numo::NMath.exp(scores - scores.max(axis: 1, keepdims: true))
    weights / weights.sum(axis: 1, keepdims: true)
  end
end

Numo::NArray.srand(1)
network = Network.new
1.upto(Integer(ARGV.fetch(0, 40))) do |step|
  loss = network.train(*draw(16), 0.5)
  puts format("step %<step>3d  loss %<loss>.3f", step:, loss:) if (step % 10).zero?
end

images, targets = draw(100)
puts "#{network.predict(images).argmax(axis: 1).eq(targets.argmax(axis: 1)).count_true} of 100 new images are right"
