# frozen_string_literal: true

# Joining arrays in grids, and copying blocks in and out of them.
class CArray
  class << self
    # Tiles in row-major order, `counts` of them along each axis from `axis` on.
    def mosaic(tiles, counts, axis: 0, data_type: nil)
      raise ArgumentError, "#{tiles.size} tiles do not fill a grid of #{counts}" if counts.inject(:*) != tiles.size
      return concatenate(tiles, axis:, data_type:) if counts.size == 1

      first = axis.negative? ? axis + tiles.first.ndim - counts.size + 1 : axis
      bands = tiles.each_slice(tiles.size / counts.first)
      concatenate(bands.map { |band| mosaic(band, counts.drop(1), axis: first + 1, data_type:) }, axis: first)
    end

    # Like `stack` and `meld` it is read-only, since a write would not reach the tiles.
    def montage(tiles, counts, axis: 0, data_type: nil) = meld([mosaic(tiles, counts, axis:, data_type:)])

    # A table of columns, and of tables, side by side.
    def tabulate(columns, data_type: nil)
      tables = columns.map { |column| cast(column) }.map { |column| column.ndim == 1 ? column[nil, :_] : column }
      raise ArgumentError, "tabulate takes arrays of one or two axes" unless tables.all? { |table| table.ndim == 2 }

      concatenate(tables, axis: 1, data_type:)
    end

    # The arrays stretched to one shape.
    def broadcast(*arrays)
      shapes = arrays.grep(CArray).reject(&:scalar?).map(&:shape)
      raise ArgumentError, "shapes #{shapes} differ in ndim: add axes with :_" if shapes.map(&:size).uniq.size > 1

      shape = shapes.transpose.map { |extents| (extents - [1]).first || 1 }
      arrays.map { |array| array.is_a?(CArray) && !array.scalar? ? array.broadcast_to(shape) : array }
    end
  end

  def concatenate(*others, **options) = CArray.concatenate([self, *others.flatten], **options)
  def meld(*others, **options) = CArray.meld([self, *others.flatten], **options)
  def stack(*others, **options) = CArray.stack([self, *others.flatten], **options)

  # Writes `source` with its first cell at `offset`. What falls outside is dropped.
  def paste(offset, source)
    ours, theirs = overlap(offset, source)
    self[*ours] = source[*theirs]
    self
  end

  # Reads into `target` the block whose first cell is at `offset`. Its cells that fall outside stay as they are.
  def crop(offset, target)
    ours, theirs = overlap(offset, target)
    target[*theirs] = self[*ours]
    target
  end

  # A copy with other extents, where `nil` keeps one and a negative one keeps the cells at the far end.
  def resize(*extents, fill_value: 0)
    extents = one_for_each_axis(extents.flatten).zip(shape).map { |wanted, own| wanted || own }
    offset = extents.zip(shape).map { |wanted, own| wanted.negative? ? -wanted - own : 0 }
    CArray.new(data_type, extents.map(&:abs)).fill(block_given? ? yield : fill_value).paste(offset, self)
  end

  # A copy with `sizes` new positions before `offset` along each axis. The block gives their value.
  def insert_block(offset, sizes, &)
    gaps = blocks_along_axes(offset, sizes, 1)
    grown = CArray.new(data_type, shape.zip(gaps).map { |extent, gap| extent + gap.size }, &)
    grown[*positions_outside(gaps, grown.shape)] = self
    grown
  end

  # A copy without the `sizes` positions from `offset` on along each axis.
  def delete_block(offset, sizes)
    gaps = blocks_along_axes(offset, sizes, 0)
    raise ArgumentError, "the block leaves shape #{shape}" if gaps.zip(shape).any? { |gap, extent| gap.end > extent }

    self[*positions_outside(gaps, shape)].copy
  end

  private

  def one_for_each_axis(list)
    raise ArgumentError, "#{list} does not have one entry for each axis of shape #{shape}" if list.size != ndim

    list
  end

  # The keys of what this array and another, placed at `offset`, have in common: ours, and theirs.
  def overlap(offset, other)
    one_for_each_axis(offset).zip(shape, one_for_each_axis(other.shape)).map do |start, ours, theirs|
      first = start.clamp(0, ours)
      count = (start + theirs).clamp(0, ours) - first
      [[first, count], [(first - start).clamp(0, theirs), count]]
    end.transpose
  end

  # A Range for each axis. A negative start counts from the end, which lies `beyond` the extent.
  def blocks_along_axes(offset, sizes, beyond)
    one_for_each_axis(offset).zip(one_for_each_axis(sizes), shape).map do |start, size, extent|
      first = start.negative? ? start + extent + beyond : start
      raise ArgumentError, "no block of #{size} starts at #{start}" if size.negative? || !first.between?(0, extent)

      first...(first + size)
    end
  end

  def positions_outside(gaps, extents)
    gaps.zip(extents).map { |gap, extent| ~CArray.arange(extent).is_between(gap) }
  end
end
