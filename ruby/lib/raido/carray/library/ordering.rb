# frozen_string_literal: true

# Sorted views, and the greatest and least cells, from the native indices.
class CArray
  # The flat addresses that sort the cells, in this array's shape.
  def sort_addr(axis: nil, **options)
    order = sort_index(axis:, **options)
    axis ? axis2addr(order, axis:) : order.reshape(*shape).copy
  end

  # A view with the cell of rank `kth` in its place, none greater before it and none less after it.
  def partition(kth, axis: nil, **options) = reordered(partition_index(kth, axis:, **options), axis)

  def nlargest_index(count, axis: nil) = leading(order_descending(axis:), count, axis)
  def nsmallest_index(count, axis: nil) = leading(sort_index(axis:), count, axis)
  def nlargest(count, axis: nil) = reordered(nlargest_index(count, axis:), axis).copy
  def nsmallest(count, axis: nil) = reordered(nsmallest_index(count, axis:), axis).copy

  # A view in the order that sorts `key`, an array of the same shape.
  def sort_by_key(key, axis: nil, **options) = reordered(matching(key).sort_index(axis:, **options), axis)

  # The cell at the place where `key` is least.
  def min_by_key(key, axis: nil) = at_address(matching(key).min_addr(axis:))
  def max_by_key(key, axis: nil) = at_address(matching(key).max_addr(axis:))

  private

  def reordered(order, axis) = (axis ? self : flatten).take_along_axis(order, axis: axis || 0)

  def leading(order, count, axis)
    raise TypeError, "the number of cells is an Integer, not #{count.inspect}" unless count.is_a?(Integer)
    raise ArgumentError, "the number of cells cannot be negative (#{count})" if count.negative?

    keys = Array.new(order.ndim)
    keys[axis || 0] = 0...[count, order.shape[axis || 0]].min
    order[*keys].copy
  end

  def matching(key)
    return key if key.is_a?(CArray) && key.shape == shape

    raise ArgumentError, "the key has to be a CArray of shape #{shape}"
  end

  def at_address(address)
    return address if address.equal?(UNDEF)

    address.is_a?(CArray) ? flatten[address.flatten].reshape(*address.shape).copy : flatten[address]
  end
end
