# frozen_string_literal: true

# Pieces of any size and place, given by a label for each cell.
#
# A subclass has `division(axis)`: each cell's flat address in a reduction's result, and that result's shape.
class CALabelIterator < CAIterator
  include Partition

  # Yields the cells of each piece.
  def each(**options)
    return enum_for(:each, **options) unless block_given?

    each_piece(**options) { |addresses| yield read_only(source.flatten[addresses]) }
    self
  end

  # An array of the source's shape, with what the block makes of each piece. It is masked outside them.
  def map(data_type: nil, **options)
    return enum_for(:map, data_type:, **options) unless block_given?

    results = CArray.new(data_type || source.data_type, source.shape)
    results[] = UNDEF unless labels_of_cells(**options).count == source.elements
    each_piece(**options) do |addresses|
      store(results.flatten[addresses], yield(read_only(source.flatten[addresses]))) unless addresses.empty?
    end
    results
  end

  # The addresses of the cells, piece by piece, and each piece's in the order that sorts them.
  def sort_addr(**options) = Raido::Native.within_groups(source, labels_of_cells(**options), :sort_addr)

  def min_index(**options) = place_in_piece(min_addr(**options), **options.slice(:axis))
  def max_index(**options) = place_in_piece(max_addr(**options), **options.slice(:axis))

  private

  def labels_of_cells(axis: nil) = division(axis).first

  def fold(name, *arguments, axis: nil, **options)
    labels, extents = division(axis)
    groups = Raido::Native::Groups.new(labels, extents.inject(1, :*))
    shaped = ->(result) { extents.size == 1 ? result : result.reshape(*extents).copy }
    results = source.public_send(name, *arguments, axis: groups, **options)
    results.is_a?(Array) ? results.map(&shaped) : shaped.call(results)
  end

  def each_piece(axis: nil)
    labels, extents = division(axis)
    members = labels.sort_index
    labels.bincount(length: extents.inject(1, :*)).to_a.inject(0) do |start, size|
      yield size.zero? ? CArray.int64(0) : members[start...(start + size)]
      start + size
    end
  end

  def place_in_piece(addresses, **options)
    places = Raido::Native.within_groups(source.is_masked, labels_of_cells(**options), :cumcount) - 1
    places[addresses.flatten].reshape(*addresses.shape).copy
  end

  # The division by a list of keys that stretch to the source's shape, each with its number of values.
  def joint(keys)
    labels = keys.inject(0) { |outer, (key, values)| key.to_type(:int64) + (outer * values) }
    [labels.broadcast_to(*source.shape), keys.map(&:last)]
  end

  def band(axis) = [places(axis), source.shape[axis]]
end

# The cells of each category. With `axis`, they are also kept apart by their places on the other axes.
class CACategoricalIterator < CALabelIterator
  def initialize(source, categories)
    super()
    raise TypeError, "group_by_category takes a CACategorical: see `categorize`" unless categories.is_a?(CACategorical)

    @source = source
    @categories = categories
    @shape = [categories.labels.size]
  end

  def labels = @categories.labels

  private

  def division(axis)
    codes = @categories.codes
    return along(Raido::Native.axes(Integer(axis), source.ndim).first, codes) if axis
    return [codes, shape] if codes.elements == source.elements

    raise ArgumentError,
          "#{codes.elements} keys do not classify #{source.elements} cells: give axis: for keys along one"
  end

  # The keys are one for each place on the axis, for each cell, or for each place on the other axes.
  def along(axis, codes)
    others = [*0...source.ndim] - [axis]
    spanned = [[axis], [*0...source.ndim], others].find { |axes| source.shape.values_at(*axes) == codes.shape }
    raise ArgumentError, "keys of shape #{codes.shape} do not fit axis #{axis} of shape #{source.shape}" unless spanned

    joint([[codes.reshape(*shape_along(spanned)), labels.size], *others.map { |other| band(other) }])
  end
end

# Categories along some axes of a grid. Reductions group when they are given `axis: :group`.
class CAGroupIterator < CALabelIterator
  # Each slot is a CACategorical, which takes as many axes as it has, or nil for an axis that is kept.
  def initialize(source, slots)
    super()
    @source = source
    ends = slots.each_with_object([0]) { |slot, axes| axes << (axes.last + (slot&.ndim || 1)) }
    raise IndexError, "the keys cover #{ends.last} of #{source.ndim} axes" if ends.last != source.ndim

    @slots = slots
    @keys = slots.zip(ends).map { |slot, axis| slot ? key_at(slot, axis) : band(axis) }
    @shape = @keys.map(&:last)
  end

  private

  def key_at(categories, axis)
    raise IndexError, "keys of shape #{categories.shape} do not fit axis #{axis} of shape #{source.shape}" if
      source.shape[axis, categories.ndim] != categories.shape

    [categories.codes.reshape(*shape_along(axis...(axis + categories.ndim))), categories.labels.size]
  end

  def fold(name, *arguments, axis: nil, **options)
    Array(axis).include?(:group) ? super : source.public_send(name, *arguments, axis:, **options)
  end

  # Slots that are listed beside :group are folded away.
  def division(axis)
    folded = Array(axis) - [:group]
    wrong = folded.find { |slot| !slot.is_a?(Integer) || !slot.between?(0, @slots.size - 1) || @slots[slot] }
    raise IndexError, "slot #{wrong.inspect} is not an axis that the grouping keeps" if wrong

    joint(@keys.reject.with_index { |_, slot| folded.include?(slot) })
  end
end

# Groups.
class CArray
  def group_by_category(categories) = CACategoricalIterator.new(self, categories)
end
