# frozen_string_literal: true

require_relative "carray"

Raido::Native.define_jit

require_relative "jit/scope"
require_relative "jit/c_function"
require_relative "jit/text"

# Blocks that are compiled to kernels and run on all cores: see docs/kernels.md.
class CArray
  # The settings of kernels, and their classes.
  module JIT
    VERSION = Raido::VERSION

    class << self
      # Forgets the kernels and functions that this process has made. The cache on disk keeps their code.
      def clear_registry
        @provided = nil
        @texts = nil
        Raido::Native.forget_kernels
      end

      # All versions and targets share one cache, from which whatever is idle is evicted.
      def stale_cache_environments = []
    end
  end

  include JIT::Target
end

Numo::NArray.include(CArray::JIT::Target) if defined?(Numo::NArray)
Cumo::NArray.include(CArray::JIT::Target) if defined?(Cumo::NArray)
