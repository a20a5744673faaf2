# frozen_string_literal: true

module Cumo
  module CUDA
    module Runtime
      def self.cudaDeviceSynchronize = nil
    end
  end
end
