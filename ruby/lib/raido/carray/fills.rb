# frozen_string_literal: true

# Arrays that are filled from their own shape.
class CArray
  class << self
    # An array for each axis, over the grid that the axes span. With `"xy"` the first two change places.
    def meshgrid(*axes, indexing: "xy", copy: true, sparse: false)
      places = grid_places(axes.size, indexing.to_s)
      shape = places.map { |place| axes[place].size }
      grids = axes.zip(places).map do |axis, place|
        line = cast(axis).reshape(Array.new(axes.size) { |other| other == place ? shape[place] : 1 })
        grid = sparse ? line : line.broadcast_to(shape)
        copy ? grid.copy : grid
      end
      block_given? ? yield(*grids) : grids
    end

    def each_index(*shape, &) = new(:boolean, [1] * shape.size).broadcast_to(shape).each_index(&)

    private

    def grid_places(count, indexing)
      raise ArgumentError, "indexing: is \"xy\" or \"ij\", not #{indexing.inspect}" unless %w[xy ij].include?(indexing)

      indexing == "xy" && count > 1 ? [1, 0, *2...count] : [*0...count]
    end
  end

  def fill_copy(value) = template.fill(value)
  def true = template(:boolean).fill(true)
  def false = template(:boolean)

  # Evenly spaced numbers over a Range, in row-major order.
  def span!(range)
    raise ArgumentError, "span fills floats, not #{data_type}: use seq, or convert a span" unless float? || complex?
    return scale!(range.begin, range.end) unless range.exclude_end?

    seq!(range.begin, empty? ? 0 : (range.end - range.begin).quo(elements))
  end

  def span(range) = template.span!(range)

  # Evenly spaced numbers from `first` to exactly `last`.
  def scale!(first, last)
    return fill(first) if elements < 2

    seq!(first, (last - first).quo(elements - 1))
    self[-1] = last
    self
  end

  def scale(first, last) = template.scale!(first, last)

  # Each cell's row-major position.
  def address = template(:int64).seq!

  # The positions along one axis.
  def index(position = nil, axis: position || 0) = CArray.int64(shape[checked_axis(axis)]).seq!

  # For each axis, a read-only array of this shape that holds each cell's index along it.
  def indices
    axes = Array.new(ndim) { |axis| index(axis:) }
    grids = CArray.meshgrid(*axes, indexing: "ij", copy: false)
    block_given? ? yield(*grids) : grids
  end

  private

  def checked_axis(axis, rank = ndim)
    raise TypeError, "an axis must be an Integer, not #{axis.inspect}" unless axis.is_a?(Integer)
    raise ArgumentError, "axis #{axis} is out of range for ndim #{rank}" unless axis.between?(-rank, rank - 1)

    axis % rank
  end
end
