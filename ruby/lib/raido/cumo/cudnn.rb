# frozen_string_literal: true

module Cumo
  module CUDA
    CUDNNError = Class.new(StandardError)

    # The methods for neural networks, as functions whose first argument is the input.
    module CUDNN
      CUDNN_POOLING_MAX = 0
      CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING = 1
      CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING = 2
      CUDNN_POOLING_MAX_DETERMINISTIC = 3

      class << self
        # Programs ask this before they call the methods, which work on every device, with or without cuDNN.
        def available? = true

        # The most bytes that cuDNN is given to work in.
        def max_workspace_size = 1 << 30

        def conv(x, ...) = x.conv(...)
        def conv_transpose(x, ...) = x.conv_transpose(...)
        def conv_grad_w(x, ...) = x.conv_grad_w(...)
        def batch_norm(x, ...) = x.batch_norm(...)
        def batch_norm_backward(x, ...) = x.batch_norm_backward(...)
        def fixed_batch_norm(x, ...) = x.fixed_batch_norm(...)
        def max_pool(x, ...) = x.max_pool(...)
        def max_pool_backward(x, ...) = x.max_pool_backward(...)
        def avg_pool(x, ...) = x.avg_pool(...)
        def avg_pool_backward(x, ...) = x.avg_pool_backward(...)

        alias conv_backward_data conv_transpose
        alias conv_backward_filter conv_grad_w
      end
    end

    Cudnn = CUDNN
  end

  # What `require "cumo/linalg"` gives in Cumo.
  module Blas
    def self.gemm(a, ...) = a.gemm(...)
  end
end
