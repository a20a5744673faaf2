# frozen_string_literal: true

# The window around each cell.
class CAWindowIterator < CAIterator
  def initialize(source, ranges, bounds:, fill_value:)
    super()
    raise ArgumentError, "windows: give one range for each of #{source.ndim} axes" if ranges.size != source.ndim

    @source = source
    @offsets = ranges.map { |range| offsets_of(range) }
    @bounds = policy(bounds.to_sym, fill_value)
    @fill = @bounds == :constant ? fill_value || 0 : UNDEF
    @shape = @bounds == :truncate ? source.shape.zip(@offsets).map { |axis| anchors(*axis).size } : source.shape
    @division = Raido::Native::Windows.new(@offsets, @bounds, @fill)
  end

  # The sum of each window times `kernel`, which has a window's shape.
  def correlate(kernel, **options) = wsum(kernel, **options)

  # The same with the kernel reversed along every axis.
  def convolve(kernel, **options) = correlate(kernel.flatten.reverse.reshape(*kernel.shape), **options)

  private

  def offsets_of(range)
    is_valid = range.is_a?(Range) && range.begin.is_a?(Integer) && range.end.is_a?(Integer) && range.size.positive?
    raise ArgumentError, "windows: #{range.inspect} is not a Range of offsets" unless is_valid

    range.minmax
  end

  def policy(bounds, fill_value)
    raise ArgumentError, "windows: bounds: is :skip, :nearest, :truncate or :constant, not #{bounds.inspect}" unless
      %i[skip nearest truncate constant].include?(bounds)
    return bounds if fill_value.nil?
    raise ArgumentError, "windows: bounds: #{bounds.inspect} has no use for fill_value:" if
      %i[nearest truncate].include?(bounds)

    :constant
  end

  # The cells of an axis whose windows lie wholly within it.
  def anchors(extent, (first, last)) = [-first, 0].max...(extent - [last, 0].max)

  def piece(index)
    ranges = @offsets.zip(index, source.shape).map do |(first, last), at, extent|
      at += anchors(extent, [first, last]).begin if @bounds == :truncate
      (at + first)..(at + last)
    end
    margin = @bounds == :nearest ? { bounds: :nearest } : { fill_value: @fill }
    read_only(source.window(*ranges, **margin))
  end
end

# Moving windows.
class CArray
  # Takes a range of offsets for each axis. Beyond the ends, `bounds` skips cells, repeats the nearest, or
  # truncates the result to whole windows; or else `fill_value` stands there.
  def windows(*ranges, bounds: :skip, fill_value: nil) = CAWindowIterator.new(self, ranges, bounds:, fill_value:)
end
