# frozen_string_literal: true

# Arrays as text.
class CArray
  # A heading, and the cells in nested rows. `_` is a masked cell.
  class Listing
    # An abridged row stops once it is this wide.
    WIDTH = 45
    # An abridged axis of more rows shows one fewer than this, and its last.
    ROWS = 4

    def initialize(array, abridged:)
      @array = array
      @abridged = abridged
    end

    def to_s
      name = "#{@array.class}.#{@array.data_type_name}(#{@array.shape.join(',')})"
      "<#{name}: #{facts.compact.join(' ')}\n#{rows(@array.scalar? ? @array.flatten : @array, 0)}>"
    end

    private

    def facts
      [@array.scalar? ? "scalar" : "elem=#{@array.elements}", ("mask=#{@array.count_masked}" if @array.has_mask?),
       "mem=#{memory(@array.elements * @array.bytes)}", ("ro" if @array.read_only?)]
    end

    def memory(bytes)
      return "#{bytes}b" if bytes < 1024

      bytes < 1024**2 ? format("%.1fkb", bytes / 1024.0) : format("%.1fmb", bytes / (1024.0**2))
    end

    def rows(array, indent)
      return "[ #{cells(array, indent).join(', ')} ]" if array.ndim == 1

      count = array.shape.first
      shown = @abridged && count > ROWS ? [*0...ROWS - 1, nil, count - 1] : [*0...count]
      lines = shown.map { |at| at ? "#{rows(array[at, :~], indent + 2)}#{',' if at < count - 1}" : "... ... ..." }
      "[ #{lines.join("\n#{' ' * (indent + 2)}")} ]"
    end

    def cells(row, indent)
      texts = (@abridged && row.elements > WIDTH ? row[0...WIDTH] : row).to_a.map { |cell| text(cell) }
      width = indent - 2
      last = @abridged && texts.index { |cell| (width += cell.size + 2) >= WIDTH }
      last && last < row.elements - 2 ? [*texts[..last], "...", text(row[-1])] : texts
    end

    def text(cell)
      case cell
      when UNDEF then "_"
      when true, false then cell ? "1" : "0"
      else cell.to_s
      end
    end
  end
  private_constant :Listing

  def inspect = Listing.new(self, abridged: true).to_s
  alias to_s inspect

  def inspect_full = Listing.new(self, abridged: false).to_s
end
