# frozen_string_literal: true

# Addresses and indices: converting between them, and reading and writing the cells that they name.
class CArray
  class << self
    # An index for each axis: Integers for one address, and arrays for an array of them.
    def addr2index(address, shape:)
      rest = checked_position(address, shape.inject(1, :*))
      shape.reverse.map { |extent| (rest, place = rest.divmod(extent)) && place }.reverse
    end

    def index2addr(*index, shape:)
      raise ArgumentError, "shape #{shape} takes #{shape.size} indices, not #{index.size}" if index.size != shape.size

      index.zip(shape).inject(0) { |address, (place, extent)| (address * extent) + checked_position(place, extent) }
    end

    private

    def checked_position(position, extent)
      is_array = position.is_a?(CArray)
      raise TypeError, "a position is an integer" unless is_array ? position.integer? : position.is_a?(Integer)

      is_inside = is_array ? position.is_between(0...extent).all : position.between?(0, extent - 1)
      raise IndexError, "#{is_array ? 'a position' : position} is out of range for extent #{extent}" unless is_inside

      is_array ? position.int64 : position
    end
  end

  def addr2index(address) = CArray.addr2index(address, shape:)
  def index2addr(*index) = CArray.index2addr(*index, shape:)

  # The addresses of the cells that `take_along_axis` would take.
  def axis2addr(indices, axis: 0) = address.take_along_axis(indices, axis:).copy

  def valid_addr?(address) = address.between?(-elements, elements - 1)

  def valid_index?(*index)
    raise ArgumentError, "shape #{shape} takes #{ndim} indices, not #{index.size}" if index.size != ndim

    index.zip(shape).all? { |place, extent| place.between?(-extent, extent - 1) }
  end

  def put_along_axis(indices, values, axis: 0) = tap { take_along_axis(indices, axis:).fill(values) }

  # The cells at points. `points` has a coordinate tuple along its last axis, or is an Array with one entry an axis.
  def gather_nd(points) = at_points(coordinates(points)).copy
  def put_nd(points, values) = tap { at_points(coordinates(points)).fill(values) }

  # The cells at flat addresses. One below or above the range gives `below` or `above`, or else a masked cell.
  def project(addresses, below = nil, above = below)
    addresses = CArray.cast(addresses)
    source = empty? ? CArray.new(data_type, [1]) : self
    cells = source.flatten[addresses.mask_where(~addresses.is_between(0...elements)).flatten].copy
    cells[addresses.lt(0).flatten] = below unless below.nil?
    cells[addresses.ge(elements).flatten] = above unless above.nil?
    cells.reshape(addresses.shape).copy
  end

  # The entries of a table that these cells are the addresses of.
  def lookup(table, fill = nil, lfill: fill, ufill: fill) = CArray.cast(table).project(self, lfill, ufill)

  # In the `elem_` methods a place is an address, or an Array with an index for each axis.
  def elem_fetch(place) = self[*cell_keys(place)]
  def elem_store(place, value) = self[*cell_keys(place)] = value
  def elem_masked?(place) = elem_fetch(place).equal?(UNDEF)
  def elem_mask(place) = tap { elem_store(place, UNDEF) }
  def elem_unmask(place) = tap { elem_store(place, value.elem_fetch(place)) }
  def elem_copy(from, to) = tap { elem_store(to, elem_fetch(from)) }
  def elem_incr(place) = change_cell(place) { |cell| cell + 1 }
  def elem_decr(place) = change_cell(place) { |cell| cell - 1 }
  def elem_min(place, other) = change_cell(place) { |cell| other < cell || cell.to_f.nan? ? other : cell }
  def elem_max(place, other) = change_cell(place) { |cell| other > cell || cell.to_f.nan? ? other : cell }

  def elem_swap(one, other)
    kept = elem_fetch(one)
    elem_copy(other, one).tap { elem_store(other, kept) }
  end

  private :at_points

  private

  def coordinates(points)
    return points if points.is_a?(Array)

    Array.new(points.shape.last) { |axis| points[:~, axis] }
  end

  def cell_keys(place)
    return place if place.is_a?(Array) ? place.size == ndim && place.all?(Numeric) : place.is_a?(Numeric)

    raise IndexError, "#{place.inspect} is neither an address nor an index of shape #{shape}"
  end

  def change_cell(place)
    raise DataTypeError, "a boolean cell has no arithmetic" if boolean?

    cell = elem_fetch(place)
    cell.equal?(UNDEF) ? cell : elem_store(place, yield(cell))
  end
end
