# frozen_string_literal: true

module Raido
  # The text of a block and where it was written.
  #
  # Ruby keeps only a block's place, so loading this file makes it keep the text of all later code too. The scripts
  # that are running at that moment are read at once, and any other file when a block of it is first wanted.
  class BlockSource
    # The block's text cannot be had.
    class Unavailable < StandardError; end

    BYTE_ORDER_MARK = "\xEF\xBB\xBF".b.freeze
    MAGIC_COMMENT = /\A(?:#!.*\n)?[ \t]*#.*?coding\s*[:=]\s*([\w.-]+?)(?:-(?:unix|dos|mac))?(?![\w.-])/ni
    WHOLE_BLOCK = /\A(?:\{.*\}|do\b.*\bend|[-( ].*(?:\}|\bend))\z/mn
    private_constant :BYTE_ORDER_MARK, :MAGIC_COMMENT, :WHOLE_BLOCK

    # `{ |i| ... }`, `do ... end` or `->(x) { ... }`, in UTF-8.
    attr_reader :text
    # The line counts from one, and the column from zero in bytes.
    attr_reader :file, :line, :column

    def initialize(text, file, line, column)
      @text = text
      @file = file
      @line = line
      @column = column
      freeze
    end

    class << self
      def of(block)
        code = RubyVM::InstructionSequence.of(block) if block.is_a?(Proc)
        details = code.to_a if code
        raise Unavailable, "a block is needed here, not a method or a symbol" unless details && details[9] == :block

        locate(code, Script.of(code), **details[4].slice(:code_location, :parser))
      end

      private

      def locate(code, script, code_location:, parser: nil)
        line, column = code_location
        # Prism counts a byte-order mark among the first line's columns, and the older parser does not.
        bytes = parser == :prism ? script.b : script.b.delete_prefix(BYTE_ORDER_MARK)
        text = find(bytes.lines, Script.first_line(code), code_location)
        raise Unavailable, "cannot find the block of #{code.path}:#{line} in its source" unless text

        from_text(text.force_encoding(encoding_of(script)), code.path, line, column)
      end

      # Ruby's place for a lambda leaves out the arrow.
      def from_text(text, file, line, column)
        text = text.encode(Encoding::UTF_8, invalid: :replace, undef: :replace).scrub.gsub("\r\n", "\n")
        text.match?(/\A(?:\{|do\b|->)/) ? new(text, file, line, column) : new("->#{text}", file, line, column - 2)
      end

      # Where the script's first line has no known number, the block has to fit in one place only.
      def find(lines, first_line, place)
        starts = first_line ? [place[0] - first_line] : lines.each_index
        texts = starts.filter_map { |start| cut(lines, start, place) }.uniq
        texts.first if texts.size == 1
      end

      def cut(lines, start, (line, column, last_line, last_column))
        last = start + last_line - line
        return if start.negative? || last >= lines.size

        text = (lines[start...last].join + lines[last].byteslice(0, last_column)).byteslice(column..)
        text if text&.match?(WHOLE_BLOCK)
      end

      def encoding_of(script)
        name = script.b[MAGIC_COMMENT, 1]
        encoding = name ? Encoding.find(name) : script.encoding
        [Encoding::BINARY, Encoding::US_ASCII].include?(encoding) ? Encoding::UTF_8 : encoding
      end
    end

    # The whole text that some code was compiled from.
    module Script
      @watched_since = Time.now
      # A WeakMap with entries makes `GC.compact` crash older Rubies, which keep two integers for each `eval` instead.
      @first_lines = RUBY_VERSION < "3.3" ? {} : ObjectSpace::WeakMap.new
      @running = caller_locations.filter_map(&:absolute_path).uniq.filter_map do |path|
        [path, File.binread(path)] if File.file?(path) && File.readable?(path)
      end.to_h

      RubyVM.keep_script_lines = true
      # A block within `eval` knows its own line, but not the line that the text began at.
      TracePoint.trace(:script_compiled) do |event|
        code = event.instruction_sequence
        @first_lines[key(code.script_lines)] = code.first_lineno if event.eval_script && code.script_lines
      end

      class << self
        def of(code)
          return code.script_lines.join if code.script_lines
          return command_line if code.path == "-e"
          return @running.fetch(code.absolute_path) { unchanged_file(code.absolute_path) } if code.absolute_path

          raise Unavailable, "the text of #{code.path} was evaluated before Raido was loaded, and Ruby has not kept it"
        end

        def first_line(code)
          @first_lines[key(code.script_lines)] || (1 if code.absolute_path || code.path == "-e")
        end

        private

        def key(lines) = @first_lines.is_a?(Hash) ? lines.object_id : lines

        def unchanged_file(path)
          File.open(path, "rb") do |file|
            raise Unavailable, "#{path} has changed since it was loaded: load it again" if file.mtime > @watched_since

            file.read
          end
        rescue SystemCallError => e
          raise Unavailable, "cannot read the block's source: #{e.message}"
        end

        def command_line
          words = File.binread("/proc/self/cmdline").split("\0")
          lines = []
          while (word = words.shift) && word != "--"
            attached = word[/\A-[acdlnpsvw]*e(.*)/mn, 1]
            lines << (attached.empty? ? words.shift : attached) if attached
          end
          lines.join("\n")
        end
      end
    end
    private_constant :Script
  end
end
