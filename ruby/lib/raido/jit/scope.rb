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
        @readers = {}
      rescue BlockSource::Unavailable => e
        raise CArray::JIT::Unsupported, e.message
      end

      def local_names = @locals.keys

      def local(name) = @locals[name]

      # The value of a constant such as `:N` or `:"Physics::G"`, or this scope if there is none.
      def constant(path)
        (@readers[path] ||= lexical_binding.eval("-> { #{path} }", __FILE__, __LINE__)).call # -> { Physics::G }
      rescue NameError, TypeError
        self
      end

      private

      def utf8(name) = name.to_s.encode(Encoding::UTF_8, invalid: :replace, undef: :replace).scrub

      # A binding within the same modules as the block, and without its variables.
      def lexical_binding
        enter = "->(scope) { scope.module_eval('::Kernel.binding', __FILE__, __LINE__) }"
        outermost = RubyVM::InstructionSequence.compile("::Kernel.binding").eval
        @nesting.reverse.inject(outermost) { |outer, scope| outer.eval(enter).call(scope) }
      end
    end
  end
end
