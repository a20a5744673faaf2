# frozen_string_literal: true

require "fiddle"
require "tmpdir"

module Bench
  # The functions of kernels.c, built as carray-jit builds its kernels, and called through Fiddle.
  module CRival
    FLAGS = %w[-O3 -ffp-contract=off -fPIC -shared].freeze
    FORMATS = { uint8: "C", int32: "l", int64: "q", float32: "f", float64: "d" }.freeze

    # An array's cells in memory that C may use.
    class Cells
      attr_reader :shape, :size, :to_ptr

      def initialize(array)
        @shape = array.shape
        @size = array.size
        @format = FORMATS.fetch(array.data_type)
        bytes = array.to_a.flatten.pack("#{@format}*")
        @to_ptr = Fiddle::Pointer.malloc(bytes.bytesize, Fiddle::RUBY_FREE)
        @to_ptr[0, bytes.bytesize] = bytes
      end

      def to_a = @to_ptr.to_str.unpack("#{@format}*")

      def [](position) = (@cells ||= to_a)[position]
    end

    class << self
      # A lambda that calls the function on copies of the arrays, and gives the first of them.
      def job(name, *arguments)
        arguments = arguments.map { |argument| argument.is_a?(Numeric) ? argument : Cells.new(argument) }
        types = { Integer => Fiddle::TYPE_LONG, Float => Fiddle::TYPE_DOUBLE, Cells => Fiddle::TYPE_VOIDP }
        function = Fiddle::Function.new(library[name.to_s], types.values_at(*arguments.map(&:class)), Fiddle::TYPE_VOID)
        -> { function.call(*arguments) || arguments.first }
      end

      private

      def library
        @library ||= Dir.mktmpdir do |folder|
          object = File.join(folder, "kernels.so")
          system("gcc", *FLAGS, File.join(__dir__, "kernels.c"), "-o", object, "-lm", exception: true)
          Fiddle.dlopen(object)
        end
      end
    end
  end
end
