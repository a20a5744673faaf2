# frozen_string_literal: true

# Expressions that are written as blocks, and run as one pass.
class CArray
  # A block of `CArray.fuse`, compiled again so that each array that it names is lazy.
  #
  # The locals that it uses become the parameters of a lambda, which therefore keeps no array alive. Its other
  # variables and its constants are made lazy where they are read.
  class Fusion
    # How many compiled blocks are kept.
    MOST_KEPT = 1024
    # After these a name is not a variable's or a constant's.
    SELECTORS = %w[. &. :: : # def].freeze
    # Before these a name is called or assigned.
    NOT_READ = %r{\A(?:\(|(?:[-+*/%&|^]|\*\*|<<|>>|&&|\|\|)?=)\z}
    OUTER_NAMES = %i[on_const on_ivar on_gvar on_cvar].freeze
    Token = Struct.new(:kind, :text)

    class << self
      def call(block)
        known = (Ractor.current[:raido_fusions] ||= {}.compare_by_identity)
        known.clear if known.size > MOST_KEPT
        fusion = (known[RubyVM::InstructionSequence.of(block)] ||= new(Raido::BlockSource.of(block), block.binding))
        fusion.call(block.binding)
      rescue Raido::BlockSource::Unavailable => e
        raise ArgumentError, "fuse cannot read its block (#{e.message}): write a.lazy for each array instead"
      end
    end

    def initialize(source, scope)
      require "ripper"
      tokens = Ripper.lex("proc #{source.text}").map { |_, kind, text| Token.new(kind, text) }
      names = tokens.filter_map { |token| token.text.chomp(":").to_sym if %i[on_ident on_label].include?(token.kind) }
      @locals = names & scope.local_variables
      list = @locals.join(", ")
      text = "->(#{list}) { [#{rewritten(tokens)}.call, #{list}] }"
      @code = nested_like(scope).eval(text, source.file, source.line)
    rescue SyntaxError => e
      raise ArgumentError, "fuse takes a block that stands on its own, without yield: #{e.message}"
    end

    def call(scope)
      given = @locals.map { |name| CArray.lazily(scope.local_variable_get(name)) }
      result, *left = scope.receiver.instance_exec(*given, &@code)
      left.each_index { |at| scope.local_variable_set(@locals[at], left[at]) unless left[at].equal?(given[at]) }
      result
    end

    private

    # A binding without locals, which looks up constants and refinements as `scope` does.
    def nested_like(scope)
      refinements = scope.eval("::Module.used_modules").reverse.filter_map(&:name).map { |name| "using ::#{name}" }
      top = RubyVM::InstructionSequence.compile([*refinements, "binding"].join("\n")).eval
      scope.eval("::Module.nesting").reverse.inject(top) do |outer, nested|
        outer.eval("->(_module) { _module.module_eval('binding') }").call(nested)
      end
    end

    def rewritten(tokens)
      words = [Token.new, *paths_joined(tokens), Token.new].slice_before { |token| token.kind != :on_sp }
      words.each_cons(3).map do |(before), (word, *spaces), (after)|
        is_read = OUTER_NAMES.include?(word.kind) && !SELECTORS.include?(before.text) && !NOT_READ.match?(after.text)
        "#{is_read ? "::CArray.lazily(#{word.text})" : word.text}#{spaces.map(&:text).join}"
      end.join
    end

    # Makes one token of `Outer::INNER`.
    def paths_joined(tokens)
      tokens.each_with_object([]) do |token, joined|
        outer, colons = joined.last(2)
        is_inner = token.kind == :on_const && colons&.text == "::" && outer.kind == :on_const
        joined << (is_inner ? Token.new(:on_const, [*joined.pop(2), token].map(&:text).join) : token)
      end
    end
  end
  private_constant :Fusion

  # `using` it gives numbers the functions of arrays, so that one formula serves both.
  module CoreExtensions
    refine Numeric do
      %i[sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh].each do |name|
        define_method(name) { Math.public_send(name, self) }
      end
    end
  end

  class << self
    # Raido compiles every expression itself, so an evaluator that is set here is never asked.
    attr_accessor :expression_evaluator

    # The unevaluated expression that the block is, over the arrays that it names.
    # Given arrays, it passes them to the block as lazy ones and evaluates the result.
    def fuse(*arrays, &block)
      raise ArgumentError, "fuse needs a block" unless block
      return Fusion.call(block) if arrays.empty?

      result = lazy(*arrays, &block)
      result.is_a?(CArray) ? result.to_ca : result
    end

    # What the block makes of the arrays as lazy ones.
    def lazy(*arrays) = yield(*arrays.map { |array| lazily(array) })

    # An array as a lazy one, and anything else as it is.
    def lazily(value)
      is_array = (value in CArray) || (defined?(Raido::NArray) && (value in Raido::NArray::Basics))
      is_array ? value.lazy : value
    end
  end
end
