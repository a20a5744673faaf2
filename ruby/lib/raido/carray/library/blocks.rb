# frozen_string_literal: true

# Tiles of one size. The cells that those at the far ends lack count as masked.
class CABlockIterator < CAIterator
  include Partition

  def initialize(source, sizes)
    super()
    raise ArgumentError, "blocks: give one size for each of #{source.ndim} axes" if sizes.size != source.ndim

    starts, @sizes = sizes.map { |size| start_and_size(size) }.transpose
    @source = starts.all?(0) ? source : source[*starts.map { |start| start.. }]
    @shape = @source.shape.zip(@sizes).map { |extent, size| (extent + size - 1) / size }
    @division = Raido::Native::Blocks.new(@sizes)
  end

  # An array of the source's shape, with what the block makes of each tile.
  def map(data_type: nil)
    return enum_for(:map, data_type:) unless block_given?

    results = CArray.new(data_type || source.data_type, source.shape)
    each_index { |index| store(tile(results, index), yield(piece(index))) }
    results.any_masked? ? results : results.value.copy
  end

  # An array of the source's shape in which each tile holds its cells' addresses, in the order that sorts them.
  def sort_addr
    labels = labels_of_cells
    addresses = CArray.int64(*source.shape)
    addresses.flatten[labels.sort_index] = Raido::Native.within_groups(source, labels, :sort_addr)
    addresses
  end

  private

  # A range gives the cells of the first tile.
  def start_and_size(size)
    cells = size.is_a?(Integer) ? 0...size : size
    is_valid = cells.is_a?(Range) && [cells.begin, cells.end].all?(Integer) && cells.begin >= 0 && cells.size.positive?
    raise ArgumentError, "blocks: #{size.inspect} is not the size of a tile" unless is_valid

    [cells.begin, cells.size]
  end

  def tile(array, index)
    array.window(*index.zip(@sizes).map { |at, size| (at * size)..(((at + 1) * size) - 1) }, fill_value: UNDEF)
  end

  def piece(index) = read_only(tile(source, index))

  def labels_of_cells
    shape.each_with_index.inject(0) { |outer, (tiles, axis)| (places(axis) / @sizes[axis]) + (outer * tiles) }
  end
end

# Tiles.
class CArray
  # Takes a size for each axis, or the range of its first tile.
  def blocks(*sizes) = CABlockIterator.new(self, sizes)
end
