# frozen_string_literal: true

# Derivatives.
module Raido
  class << self
    # The gradient of what the block makes of `point`, summed over its cells: one for each argument, in an Array
    # if there are several. The block is called once, with lazy arrays.
    def grad(...) = value_and_grad(...).last

    # That sum, and the gradient.
    def value_and_grad(*point, &function)
      raise ArgumentError, "a gradient needs a block" unless function

      value, *gradients = within_gradient do |depth|
        Native.value_and_grad(depth, *point) { |variables| function.call(*variables) }
      end
      [value, point.size == 1 ? gradients.first : gradients]
    end

    private

    # Yields how many gradients enclose the new one.
    def within_gradient
      depth = Thread.current[:raido_gradients] || 0
      Thread.current[:raido_gradients] = depth + 1
      yield depth
    ensure
      Thread.current[:raido_gradients] = depth
    end
  end
end
