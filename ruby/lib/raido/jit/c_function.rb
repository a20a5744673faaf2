# frozen_string_literal: true

# Lending compiled functions to C, and answering `jit_call` from elsewhere.
class CArray
  # Compiles the block as a C function, and calls it with the locals that the prototype's parameters name.
  def self.jit_call(prototype, &block)
    function, names = JIT.send(:provided_for, prototype, block) if JIT.call_provider && block
    return Raido::Native.jit_call(prototype, &block) unless function

    function.call(*names.map { |name| block.binding.local_variable_get(name) })
  end

  # The settings of kernels, and their classes.
  module JIT
    # A function from `jit_function` or `jit_extern`.
    class CFunction
      # What it was compiled from, which Ruby can run too.
      attr_reader :block

      private :open_window, :close_window

      def pointer
        require "fiddle"
        Fiddle::Pointer.new(address)
      end

      def watching(**options, &) = JIT.watching(self, **options, &)

      def to_proc = method(:call).to_proc

      def inspect = "#<#{self.class} #{self}>"
    end

    class << self
      # Is asked once for each `jit_call` site, with the prototype, the block and the parameters' names, for something
      # to call in place of the block.
      attr_reader :call_provider

      def call_provider=(provider)
        @provided = nil
        @call_provider = provider
      end

      # Runs a block in which C calls the functions, and then raises the failure of the first that has failed. That
      # outranks the block's own exception, which is likely to be a consequence.
      def watching(*functions, on_error: nil, stand_in: 0, &block)
        raise Unsupported, "`watching` needs a block, and none was given" unless block
        raise Unsupported, "`watching` takes the results of `jit_function`" unless functions.all?(CFunction)

        opened = []
        hook, data = on_error
        functions.each { |function| opened << function.send(:open_window, stand_in || 0, hook, data) }
        reporting(functions, &block)
      ensure
        opened&.each { |function| function.send(:close_window) }
      end

      private

      # The provider's answer for a site, and the names of the locals that it is called with.
      def provided_for(prototype, block)
        sites = (@provided ||= {}.compare_by_identity)[RubyVM::InstructionSequence.of(block)] ||= {}
        sites[prototype] ||= begin
          names = Raido::Native.parameter_names(prototype)
          [(call_provider.call(prototype, block, names) if names.all?), names]
        end
      end

      def reporting(functions)
        result = yield
      rescue StandardError
        functions.each(&:report_error)
        raise
      else
        functions.each(&:report_error)
        result
      end
    end
  end
end

module Raido
  # What the extension asks of Fiddle's objects.
  module Native
    class << self
      def fiddle_address?(value)
        defined?(Fiddle::Pointer) && [Fiddle::Pointer, Fiddle::Function, Fiddle::Closure].any? { value.is_a?(_1) }
      end

      # The name of the library that `from:` means, or the symbol's address where that is a handle.
      def library(from, symbol)
        return File.path(from) if from.is_a?(String) || from.respond_to?(:to_path)
        return symbol_in(from, symbol) if defined?(Fiddle::Handle) && from.is_a?(Fiddle::Handle)

        raise CArray::JIT::Unsupported, "`from:` takes a library name or a Fiddle::Handle, not #{from.inspect}"
      end

      private

      # The handle is kept, since collecting it may unload the library.
      def symbol_in(handle, symbol)
        (@handles ||= {}.compare_by_identity)[handle] = true
        handle[symbol]
      rescue Fiddle::DLError => e
        raise CArray::JIT::Unsupported, "cannot find `#{symbol}`: #{e.message}"
      end
    end
  end
end
