# frozen_string_literal: true

module Raido
  module NArray
    # Arrays as text: `inspect`, `format` and `parse`.
    module Text
      ELLIPSIS = "..."
      private_constant :ELLIPSIS

      def inspect
        heading = "#{self.class}#{'(view)' if view?}#{'(lazy)' if lazy?}#shape=[#{shape.join(',')}]"
        return "#{heading}#{view? ? '[]' : '(empty)'}" if empty?
        return "#{heading}(empty)" unless filled?

        "#{heading}\n#{ndim == 0 ? inspect_cell(extract_cpu) : inspect_rows}"
      end

      def format(pattern = nil)
        namespace::RObject.send(:from_cells, shape, cells.map { |cell| format_cell(cell, pattern) })
      end

      def format_to_a(pattern = nil) = format(pattern).to_a

      def debug_info = puts("#{self.class}: shape=#{shape} view=#{view?} contiguous=#{contiguous?} inplace=#{inplace?}")

      private

      def inspect_cell(cell) = format_cell(cell, nil)

      def format_cell(cell, pattern)
        return pattern % cell if pattern

        case cell
        when Float then Kernel.format("%g", cell).downcase
        when Complex then Kernel.format("%<re>g%<im>+gi", re: cell.real, im: cell.imag).downcase
        else cell.to_s
        end
      end

      def inspect_rows
        count = size / shape.last
        shown = [count, self.class.inspect_rows || count].min
        lines = Array.new(shown) { |row| inspect_line(row) }
        lines << " #{ELLIPSIS}" if shown < count
        lines.join(", \n")
      end

      # One run along the last axis, within the brackets that open and close at it.
      def inspect_line(row)
        rows_per_block = (1..ndim).map { |depth| shape[-depth...-1].inject(1, :*) }
        opened, closed = [row, row + 1].map { |edge| rows_per_block.count { |rows| edge % rows == 0 } }
        "#{('[' * opened).rjust(ndim)}#{inspect_run(row * shape.last, shape.last).join(', ')}#{']' * closed}"
      end

      def inspect_run(first, length)
        room = (self.class.inspect_cols || Float::INFINITY) - (2 * ndim) - ELLIPSIS.size
        run = flatten.section(0, first, first + room.clamp(0, length)).to_a.map { inspect_cell(_1) }
        fitting = run.take_while { |text| (room -= text.size + 2) >= 0 }
        fitting.size < length ? fitting << ELLIPSIS : fitting
      end

      # The class methods.
      module Parsing
        WORDS = { "true" => true, "false" => false, "nil" => nil }.freeze
        private_constant :WORDS

        # The most rows and the most columns of text that `inspect` shows, or `nil` for no limit.
        def inspect_rows = limits.fetch(:rows)
        def inspect_cols = limits.fetch(:columns)

        def inspect_rows=(count)
          self.limits = limits.merge(rows: count && Integer(count))
        end

        def inspect_cols=(count)
          self.limits = limits.merge(columns: count && Integer(count))
        end

        # A matrix, or a stack of them, from literal numbers.
        def parse(text, split1d: /\s+/, split2d: /;?$|;/, split3d: /\s*\n(?:\s*\n)+/m)
          matrices = text.split(split3d).map do |matrix|
            rows = matrix.split(split2d).map { |row| row.strip.split(split1d).map { |word| literal(word.strip) } }
            rows.reject(&:empty?)
          end
          matrices.reject!(&:empty?)
          cast(matrices.size == 1 ? matrices.first : matrices)
        end

        private

        def limits = self::NAMESPACE.instance_variable_get(:@inspect_limits) || { rows: 20, columns: 80 }

        def limits=(limits)
          self::NAMESPACE.instance_variable_set(:@inspect_limits, limits.freeze)
        end

        def literal(word)
          WORDS.fetch(word) do
            Integer(word, exception: false) || Float(word, exception: false) ||
              (Complex(word, exception: false) if word.match?(%r{\A[^/@]*\di\z})) ||
              raise(ArgumentError, "not a literal number: #{word.inspect}")
          end
        end
      end
    end
  end
end
