# frozen_string_literal: true

require "stringio"

CA_LITTLE_ENDIAN = :little
CA_BIG_ENDIAN = :big

# Arrays in files and strings.
class CArray
  # The _CARRAY3 format: a header, the row-major cells, perhaps a byte of mask for each, and perhaps YAML.
  module Format
    MAGIC = "_CARRAY3"
    HEADER_BYTES = 256
    MARKER = 0x01020304
    LAYOUT = "a8 L? C C S? C C C C x4 q?16 L? x4 Q?7 x40"
    TYPES = [nil, :boolean, :int8, :uint8, :int16, :uint16, :int32, :uint32, :int64, :uint64, :float32, :float64, nil,
             :cmplx64, :cmplx128].freeze
    IS_HOST_BIG = [1].pack("S") == [1].pack("S>")

    def self.layout(is_big) = LAYOUT.tr("?", is_big ? ">" : "<")
  end

  # Writes one array.
  class Writer
    include Format

    def initialize(array, endian)
      raise TypeError, "only a CArray can be saved, not an instance of #{array.class}" unless array.is_a?(CArray)
      raise ArgumentError, "endian: is :big or :little, not #{endian.inspect}" if endian && !(endian in :big | :little)

      @array = array.to_ca
      @is_big = endian ? endian == :big : IS_HOST_BIG
      @trailer = array.attrs.empty? ? "" : trailer(array.attrs)
    end

    def write(output)
      output.write(header)
      Raido::Native.write_cells(@array, output, @is_big != IS_HOST_BIG)
      @array.is_masked.dump_binary(output) if @array.has_mask?
      output.write(@trailer)
    end

    # Replaces a file all at once, or else leaves it as it was. A link keeps leading to it.
    def replace(path) = Raido::Native.replace_file(path) { |fresh| File.open(fresh, "wb") { |file| write(file) } }

    private

    def header
      shape = @array.shape
      flags = [@array.has_mask?, !@trailer.empty?].map { |flag| flag ? 1 : 0 }
      [MAGIC, MARKER, 1, 0, HEADER_BYTES, *flags, TYPES.index(@array.data_type), shape.size,
       *Array.new(16) { |axis| shape[axis] || 0 }, @array.bytes, @array.elements, *regions].pack(Format.layout(@is_big))
    end

    # The offset and the size of the cells, the mask and the trailer.
    def regions
      cells = @array.elements * @array.bytes
      mask = @array.has_mask? ? @array.elements : 0
      [HEADER_BYTES, cells, @array.has_mask? ? HEADER_BYTES + cells : 0, mask,
       @trailer.empty? ? 0 : HEADER_BYTES + cells + mask, @trailer.bytesize]
    end

    # One line in flow style. Every value is a fresh object, so there are no aliases.
    def trailer(attrs)
      require "yaml"
      tree = YAML::Visitors::YAMLTree.create.tap { |visitor| visitor << unshared({ "attrs" => attrs }) }.tree
      tree.grep(YAML::Nodes::Mapping) { |node| node.style = YAML::Nodes::Mapping::FLOW }
      tree.children.first.implicit = true
      tree.yaml(nil, line_width: -1)
    end

    def unshared(value)
      return value.to_h { |key, item| [key.dup, unshared(item)] } if value.is_a?(Hash)

      value.is_a?(Array) ? value.map { |item| unshared(item) } : value.dup
    end
  end

  # Reads one array, and stops at its end. Nothing is allocated for bytes that the input does not hold.
  class Reader
    include Format

    CHUNK_BYTES = 1 << 20
    # YAML is read by recursion, and in a time that grows with the square of the nesting.
    DEEPEST_TRAILER = 100

    def initialize(input)
      @input = input
      @position = 0
    end

    def read
      read_header
      size = [@cells, @mask, @trailer].compact.inject(HEADER_BYTES) do |start, (offset, bytes)|
        offset >= start ? offset + bytes : damaged("its parts overlap")
      end
      secure(size - HEADER_BYTES)
      array = cells(@cells.first, @type, @is_big != IS_HOST_BIG)
      array.mask = cells(@mask.first, :boolean, false) if @mask
      attributes.each { |name, value| array.set_attr(name, value) } if @trailer
      array
    end

    private

    def damaged(reason) = raise("cannot load a CArray: #{reason}")

    def take(bytes)
      taken = "".b
      while taken.bytesize < bytes
        chunk = @input.read([bytes - taken.bytesize, CHUNK_BYTES].min)
        damaged("it ends #{bytes - taken.bytesize} bytes early") if chunk.nil? || chunk.empty?
        taken << chunk
      end
      @position += bytes
      taken
    end

    # Makes sure of the bytes that the header promises. Those of a pipe have to be read for that.
    def secure(bytes)
      if @input.is_a?(StringIO) || (@input.is_a?(File) && @input.stat.file?)
        left = @input.size - @input.pos
        damaged("its header promises #{bytes} more bytes, but #{left} follow") if left < bytes
      else
        @input = StringIO.new(take(bytes))
        @position = HEADER_BYTES
      end
    end

    def read_header
      damaged("it does not start with #{MAGIC}") unless @input.read(MAGIC.size) == MAGIC
      @position = MAGIC.size
      header = MAGIC + take(HEADER_BYTES - MAGIC.size)
      @is_big = header.getbyte(MAGIC.size) == 1
      _, marker, version, _, _, has_mask, has_trailer, code, ndim, *sizes = header.unpack(Format.layout(@is_big))
      damaged("its mark of byte order is damaged") if marker != MARKER
      damaged("version #{version} is not supported") if version != 1
      @type = TYPES[code] || damaged("cells of type #{code} are not supported")
      read_sizes(ndim, sizes, [has_mask, has_trailer].map(&:positive?))
    end

    def read_sizes(ndim, sizes, (has_mask, has_trailer))
      @shape = sizes.shift(16).first(ndim)
      cell_bytes, elements = sizes.shift(2)
      @cells, mask, trailer = sizes.each_slice(2).to_a
      @mask = mask if has_mask
      @trailer = trailer if has_trailer
      damaged("it has no valid shape") unless ndim.between?(1, 16) && @shape.none?(&:negative?)
      check_sizes(cell_bytes, elements)
    end

    def check_sizes(cell_bytes, elements)
      expected = [CScalar.new(@type).bytes, @shape.inject(:*), cell_bytes * elements, elements]
      return if expected == [cell_bytes, elements, @cells.last, @mask ? @mask.last : elements]

      damaged("its sizes do not fit #{@type} cells of shape #{@shape}")
    end

    def cells(offset, type, is_swapped)
      take(offset - @position)
      array = Raido::Native.read_cells(@input, type, @shape, is_swapped)
      @position += array.elements * array.bytes
      array
    end

    def attributes
      require "yaml"
      take(@trailer.first - @position)
      text = take(@trailer.last).force_encoding(Encoding::UTF_8)
      check_nesting(text)
      document = YAML.safe_load(text)
      attrs = document.fetch("attrs", {}) if document.is_a?(Hash)
      attrs.is_a?(Hash) ? attrs : damaged("its trailer has no table of attributes")
    rescue Psych::Exception, ArgumentError, TypeError => e
      damaged("its trailer is not plain YAML (#{e.message})")
    end

    def check_nesting(text)
      depth = 0
      refuse = -> { damaged("its trailer nests more than #{DEEPEST_TRAILER} deep") }
      handler = YAML::Handler.new
      %w[sequence mapping].each do |kind|
        handler.define_singleton_method("start_#{kind}") { |*| refuse.call if (depth += 1) > DEEPEST_TRAILER }
        handler.define_singleton_method("end_#{kind}") { depth -= 1 }
      end
      YAML::Parser.new(handler).parse(text)
    end
  end
  private_constant :Format, :Reader, :Writer

  class << self
    # Writes to a path or an IO.
    def save(array, output, endian: nil)
      writer = Writer.new(array, endian)
      stream?(output, :write) ? writer.write(output) : writer.replace(File.path(output))
      array
    end

    # The same bytes as a String.
    def dump(array, endian: nil) = StringIO.new("".b).tap { |output| save(array, output, endian:) }.string

    # Reads from a path, an IO, or a String that `dump` has made.
    def load(input)
      return Reader.new(input).read if stream?(input, :read)
      return Reader.new(StringIO.new(input)).read if dumped?(input)

      File.open(input, "rb") { |file| Reader.new(file).read }
    end

    def _load(bytes)
      array = Reader.new(StringIO.new(bytes)).read
      self <= CScalar ? CScalar.new(array.data_type).tap { |scalar| scalar[] = array[0] } : array
    end

    private

    # A Pathname reads and writes too, but whole files.
    def stream?(target, verb) = target.respond_to?(verb) && !(defined?(Pathname) && target.is_a?(Pathname))

    # No path has a NUL, and every header does.
    def dumped?(input) = input.is_a?(String) && input.byteslice(0, Format::HEADER_BYTES).b.match?(/\A_CARRAY3.*\0/mn)
  end

  def _dump(_depth) = CArray.dump(self)

  # The bytes of the row-major cells: as a new String, in place of a String's own, or written to an IO.
  def dump_binary(output = nil)
    return output.tap { Raido::Native.write_cells(self, output, false) } if output && !output.is_a?(String)

    Raido::Native.bytes_of(self).then { |cells| output ? output.replace(cells) : cells }
  end

  # Sets the values from a String of exactly their size, or from an IO. A short read changes nothing.
  def load_binary(input)
    if input.is_a?(String) && input.bytesize != elements * bytes
      raise ArgumentError, "load_binary: the array takes #{elements * bytes} bytes, not #{input.bytesize}"
    end

    value[] = Raido::Native.read_cells(input.is_a?(String) ? StringIO.new(input) : input, data_type, shape, false)
    self
  end
end
