# frozen_string_literal: true

module Cumo
  # Devices and their memory. `Runtime` and `MemoryPool` are native.
  module CUDA
    # One of the devices of the kind that Cumo runs on.
    class Device
      CAPABILITY_ATTRIBUTES = [75, 76].freeze
      private_constant :CAPABILITY_ATTRIBUTES

      attr_reader :id

      def initialize(id = nil)
        @id = id || Runtime.cudaGetDevice
      end

      # Makes it this thread's device.
      def use = Runtime.cudaSetDevice(id)

      # Makes it this thread's device while the block runs.
      def with
        earlier = Runtime.cudaGetDevice
        use
        yield
      ensure
        Runtime.cudaSetDevice(earlier) if earlier
      end

      def synchronize = with { Runtime.cudaDeviceSynchronize }

      # Such as "90" for 9.0.
      def compute_capability = CAPABILITY_ATTRIBUTES.map { Runtime.cudaDeviceGetAttributes(_1, id) }.join
    end
  end
end
