# frozen_string_literal: true

module Raido
  module Native
    # What surrounds a block wherever it runs: its text, the names of the locals around it, and its constants.
    # It holds no binding, which would keep the block's arrays alive.
    class Scope
      # The text, the file, the line and the column.
      attr_reader :source

      def initialize(block)
        found = BlockSource.of(block)
        @source = [found.text, utf8(found.file), found.line, found.column]
        # A binding also lists the variables that are assigned further down, which the block does not see.
        own = RubyVM::InstructionSequence.of(block).to_a[10]
        @locals = (block.binding.local_variables - own).grep_v(/\A_\d\z/).to_h { |name| [utf8(name), name] }
        @nesting = block.binding.eval("::Module.nesting", __FILE__, __LINE__)
        @paths = {}
      rescue BlockSource::Unavailable => e
        raise CArray::JIT::Unsupported, e.message
      end

      def local_names = @locals.keys

      def local(name) = @locals[name]

      # The value of a constant such as `:N` or `:"Physics::G"`, or this scope if there is none.
      def constant(path)
        first, rest = @paths[path] ||= split(path)
        value = first ? lexical(first) : Object
        rest.each { |name| value = value.is_a?(Module) && value.const_defined?(name) ? value.const_get(name) : self }
        value
      end

      private

      def utf8(name) = name.to_s.encode(Encoding::UTF_8, invalid: :replace, undef: :replace).scrub

      def split(path)
        first, *rest = path.name.split("::").map { |name| name.to_sym unless name.empty? }
        [first, rest]
      end

      def lexical(name)
        owner = @nesting.find { |scope| scope.const_defined?(name, false) } || @nesting.first || Object
        owner = attached_to(owner) if owner.singleton_class? && !owner.const_defined?(name)
        owner.const_defined?(name) ? owner.const_get(name) : self
      end

      # Within `class << self`, the constants that the class inherits are visible too.
      def attached_to(singleton) = @nesting.find { |scope| scope.singleton_class == singleton } || singleton
    end
  end
end
