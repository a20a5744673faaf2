# frozen_string_literal: true

# Futhark programs.
module Raido
  # A compiled Futhark program. Each entry point is also a method, unless its name is taken.
  class Program
    def initialize(compiled)
      @compiled = compiled
      (entries.map(&:to_sym) - methods - [:initialize]).each do |name|
        define_singleton_method(name) { |*arguments, **options| call(name, *arguments, **options) }
      end
    end

    # The names of the entry points.
    def entries = @compiled.entries

    # The text of each of the compiler's warnings.
    def warnings = @compiled.warnings

    # Gives the one result, or an Array of several. Arrays have the face of `as`, or of the first array argument.
    def call(entry, *arguments, as: nil)
      results = @compiled.call(entry.to_s, *arguments, as:)
      results.size == 1 ? results.first : results
    end

    def inspect = "#<Raido::Program #{entries.join(', ')}>"
  end

  class << self
    # Compiles the text of a program. Its imports are relative to the working directory.
    def compile(source) = program { Native::Compiled.from_text(source) }

    # Compiles a file.
    def load(path) = program { Native::Compiled.from_file(File.path(path)) }

    private

    # The compiler cannot be stopped, so an interrupt leaves it to finish on a thread of its own.
    def program
      compiling = Thread.new do
        Thread.current.report_on_exception = false
        yield
      rescue StandardError => e
        e
      end
      outcome = compiling.value
      outcome.is_a?(Exception) ? raise(outcome) : Program.new(outcome)
    end
  end
end
