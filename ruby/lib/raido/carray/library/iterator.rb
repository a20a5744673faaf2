# frozen_string_literal: true

# Divides an array into pieces. Each reduction is the array's own, applied to every piece.
#
# It is not Enumerable, whose `min` and `sum` would compare the pieces with each other.
class CAIterator
  REDUCTIONS = %i[sum accumulate prod mean variance stddev variancep stddevp min max minmax min_index max_index
                  min_addr max_addr wsum wmean median percentile quantile first last nunique count all any].freeze
  SCANS = %i[cumsum cumprod cummax cummin cumcount].freeze
  private_constant :REDUCTIONS, :SCANS

  # `shape` is that of a reduction's result.
  attr_reader :source, :shape
  alias dim shape

  def ndim = shape.size

  REDUCTIONS.each { |name| define_method(name) { |*arguments, **options| fold(name, *arguments, **options) } }

  def count_not_masked(**options) = count(**options)
  def count_masked(**options) = count(UNDEF, **options)

  # How many cells each piece has, masked or not.
  def elements(**options) = count(**options) + count_masked(**options)

  # Yields each piece.
  def each
    return enum_for(:each) { shape.inject(1, :*) } unless block_given?

    each_index { |index| yield piece(index) }
    self
  end

  # What the block makes of each piece or, given a first value, of that and each unmasked cell in turn.
  def reduce(*first, data_type: nil, &block)
    raise ArgumentError, "reduce: no block given" unless block
    raise ArgumentError, "wrong number of arguments (given #{first.size}, expected 0..1)" if first.size > 1
    return one_for_each(data_type || source.data_type, &block) if first.empty?

    one_for_each(data_type || type_with(*first)) { |cells| cells.flatten.to_a.grep_v(UNDEF).inject(*first, &block) }
  end

  # These need pieces that do not overlap.
  (SCANS + %i[map sort_addr lag order strip_mask]).each do |name|
    define_method(name) { |*| raise NotImplementedError, "#{self.class} does not provide ##{name}" }
  end

  def inspect = "#<#{self.class} shape=#{shape} of #{source.data_type}#{source.shape}>"

  private

  def fold(name, *arguments, **options)
    raise ArgumentError, "#{name}: #{self.class} has fixed its pieces, and takes no axis:" if options.key?(:axis)

    source.public_send(name, *arguments, axis: @division, **options)
  end

  def each_index(extents = shape, index = [], &)
    return yield index if extents.empty?

    extents.first.times { |at| each_index(extents.drop(1), [*index, at], &) }
  end

  def type_with(first) = first.is_a?(Numeric) ? CArray.result_type(source, first) : source.data_type

  def one_for_each(data_type)
    results = CArray.new(data_type, shape.empty? ? [1] : shape)
    address = -1
    each do |cells|
      result = yield cells
      raise ArgumentError, "the block has to give one value for each piece, not an array" if result.is_a?(CArray)

      results[address += 1] = result
    end
    shape.empty? ? results[0] : results
  end

  # Stores what a block has made of a piece.
  def store(target, result)
    fits = result.is_a?(CArray) ? result.scalar? || result.elements == target.elements : !result.is_a?(Symbol)
    raise ArgumentError, "the block has to give a number, or #{target.elements} cells" unless fits

    target[] = result
  end

  def read_only(view) = view.broadcast_to(*view.shape)

  # The operations that give a value for every cell, where `labels_of_cells` says which piece each is in.
  module Partition
    SCANS.each { |name| define_method(name) { |**options| by_cell(name, **options) } }

    def lag(steps = 1, **options) = by_cell(:lag, steps, **options)
    def order(descending: false, method: :ordinal, **options) = by_cell(:order, descending, method, **options)
    def strip_mask(method:, **options) = by_cell(:strip_mask, method, **options)

    private

    def by_cell(name, *arguments, **options)
      Raido::Native.within_groups(source, labels_of_cells(**options), name, *arguments).reshape(*source.shape).copy
    end

    # The source's shape with every other axis of size 1.
    def shape_along(axes) = source.shape.map.with_index { |extent, axis| axes.include?(axis) ? extent : 1 }

    # Each cell's index along an axis.
    def places(axis) = CArray.int64(*shape_along([axis])).seq!
  end
  private_constant :Partition
end
