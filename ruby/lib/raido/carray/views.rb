# frozen_string_literal: true

# Views that are made of other views.
class CArray
  # New axes before the given ones, where `ndim` or -1 is the end. `repeat:` gives their extents.
  def insert_axis(*axes, repeat: nil)
    places = axes.flatten.map { |axis| checked_axis(axis, ndim + 1) }
    counts = repeat.is_a?(Array) ? repeat : [repeat || 1] * places.size
    raise ArgumentError, "insert_axis takes axes, and one count for each" if places.empty? || counts.size != places.size

    narrow = reshape(shape_with(places, [1] * places.size))
    counts.all?(1) ? narrow : narrow.broadcast_to(shape_with(places, counts))
  end

  # Without the axes of size 1, unless none would be left.
  def drop_axis
    long = shape - [1]
    reshape(long.empty? ? [1] : long)
  end

  # The given axes first, and the others in their order.
  def dim_view(*axes)
    raise ArgumentError, "dim_view needs at least one axis" if axes.flatten.empty?

    front = axes.flatten.map { |axis| checked_axis(axis) }
    transpose(front + ([*0...ndim] - front))
  end

  # A view for each index along an axis.
  def split(axis: 0)
    before = [nil] * checked_axis(axis)
    Array.new(shape[axis]) { |index| ndim == 1 ? self[[index]] : self[*before, index, :~] }
  end

  def sliding_windows(*lengths, step: nil)
    raise ArgumentError, "shape #{shape} takes one window length for each axis" if lengths.flatten.size != ndim

    unfold(*lengths, step:)
  end

  # Tiles that cover the array exactly. Their own axes come last.
  def block_view(*lengths)
    tiles = sliding_windows(*lengths, step: lengths.flatten)
    raise ArgumentError, "tiles of #{lengths.flatten} do not divide shape #{shape}" if tiles.elements != elements

    tiles
  end

  # The cell that lies `steps` earlier along an axis, or in row-major order. It is masked where there is none.
  def lag(steps = 1, axis: nil)
    return flatten.lag(steps, axis: 0).reshape(shape) if axis.nil? && ndim > 1

    along = checked_axis(axis || 0)
    shift(Array.new(ndim) { |other| other == along ? steps : 0 }, fill_value: UNDEF)
  end

  def root_array = ancestors.first

  # The chain of views from the entity to this one.
  def ancestors = Enumerator.produce(self) { |view| view.parent || raise(StopIteration) }.to_a.reverse

  def same_shape?(other) = shape == other.shape

  private

  def shape_with(places, extents)
    added = places.zip(extents).group_by(&:first)
    (0..ndim).flat_map { |axis| [*added[axis]&.map(&:last), *shape[axis]] }
  end
end
