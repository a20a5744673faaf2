# frozen_string_literal: true

class CArray
  # Kernels that are given as text or as data, rather than as a block.
  module JIT
    LOCAL_NAME = /\A[a-z_][A-Za-z0-9_]*\z/
    RESERVED = %i[
      alias and begin break case class def do else elsif end ensure false for if in module next nil not or redo rescue
      retry return self super then true undef unless until when while yield __FILE__ __LINE__ __ENCODING__
      _1 _2 _3 _4 _5 _6 _7 _8 _9
    ].freeze
    MOST_TEXTS = 512
    private_constant :LOCAL_NAME, :RESERVED, :MOST_TEXTS

    # What `compile` adds to the kernel that it gives.
    module Callable
      # `bounds` has a start, a limit and a step for each index.
      def call(arrays, scalars = {}, bounds = [])
        block = @maker.call(*arrays.merge(scalars).fetch_values(*@names))
        return CArray.jit_each(&block) if bounds.empty?

        extents = bounds.map { |start, limit, step| (start...limit).step(step || 1) }
        CArray.jit_for(*extents, reassociate: @reassociate, &block)
      end
    end
    private_constant :Callable

    class << self
      # Compiles the text of a lambda or proc for `jit_for`, or without parameters for `jit_each`. Each array is taken
      # to have an axis for each index, unless `ranks` says otherwise.
      def compile(source, array_names:, storage_types:, scalar_values: {}, ranks: {}, reassociate: nil)
        Raido::Native.check_block(source)
        names = array_names + scalar_values.keys
        maker = maker_for(names, source)
        indices = maker.call(*names).parameters.size
        arrays = array_names.map { |name| sample(storage_types.fetch(name), ranks.fetch(name, [indices, 1].max)) }
        kernel = Raido::Native.compile(*[0] * indices, reassociate:, &maker.call(*arrays, *scalar_values.values))
        { :@maker => maker, :@names => names, :@reassociate => reassociate }.each { kernel.instance_variable_set(*_1) }
        kernel.extend(Callable)
      end

      # The product of `terms`, each an array and its indices, summed over the indices that are not `free`.
      def contract_terms(terms, free:, into: nil)
        check_terms(terms, free, into)
        names = Array.new(terms.size) { |at| :"term#{at}" } << :into
        if (clash = (names & terms.flat_map(&:last)).first)
          raise Unsupported, "`#{clash}` names a term here, and cannot be an index too"
        end

        block = maker_for(names, contraction_text(names, terms.map(&:last), free, into)).call(*terms.map(&:first), into)
        result = free.empty? ? Raido::Native.contract_all(&block) : CArray.jit_contract(*free, &block)
        into || result
      end

      private

      def sample(type, rank) = CArray.new(type.to_sym, [2] * rank)

      def local_name?(name) = name.is_a?(Symbol) && name.match?(LOCAL_NAME) && !RESERVED.include?(name)

      # A lambda that is given the names' values, and gives the block that closes over them.
      def maker_for(names, source)
        raise Unsupported, "#{names} are not all symbols that name locals" unless names.all? { local_name?(_1) }

        text = "->(#{names.join(', ')}) { #{source}\n}"
        @texts = nil if @texts && @texts.size >= MOST_TEXTS
        (@texts ||= {})[text] ||= RubyVM::InstructionSequence.compile(text, "(kernel)", "(kernel)").eval
      end

      def contraction_text(names, subscripts, free, into)
        product = subscripts.zip(names).map { |indices, name| "#{name}[#{indices.join(', ')}]" }.join(" * ")
        target = "into[#{free.empty? ? 0 : free.join(', ')}] = " if into
        "proc { |#{(subscripts.flatten.uniq - free).join(', ')}| #{target}#{product} }"
      end

      def check_terms(terms, free, into)
        unless terms.is_a?(Array) && terms.any? && terms.all? { |term| term.is_a?(Array) && term.size == 2 }
          raise Unsupported, "`contract_terms` takes the terms of a product, as in `[[a, [:i, :k]], [b, [:k]]]`"
        end

        terms.each { |array, indices| check_term(array, indices) }
        check_result(free, terms.flat_map(&:last), into)
      end

      def check_term(array, indices)
        unless indices.is_a?(Array) && indices.all? { |index| local_name?(index) }
          raise Unsupported, "the indices of a term are symbols that could name locals, not #{indices.inspect}"
        end
        return if array.respond_to?(:ndim) && array.ndim == indices.size

        raise Unsupported, "a term is an array with one index per axis, which #{indices} is not for a #{array.class}"
      end

      def check_result(free, indices, into)
        stray = free - indices
        raise Unsupported, "`#{stray.first}` names no axis here" unless stray.empty?
        return if into.nil? || into.ndim == [free.size, 1].max

        raise Unsupported, "`into:` has rank #{into.ndim}, and the result has the axes #{free}"
      end
    end
  end
end
