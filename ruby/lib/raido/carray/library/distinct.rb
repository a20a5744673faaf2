# frozen_string_literal: true

# Arrays as sets of values. Masked cells are left out, and all NaNs are one value.
class CArray
  # The distinct values as they first appear, or with `along` the distinct slices of that axis.
  def unique(sort: false, along: nil)
    return sort ? sorted_distinct : distinct.first unless along
    raise ArgumentError, "unique: slices have no order, so sort: cannot be given with along:" if sort

    keys = Array.new(ndim)
    firsts = slice_labels(along).then { |labels| labels.search(labels.unique) }
    keys[along] = firsts
    self[*keys].copy
  end

  # The distinct values and how often each occurs: as they first appear, or sorted by :count or by :value.
  def value_counts(sort: false)
    values, counts = distinct
    order = case sort
            when false, nil then return [values, counts]
            when :count then counts.nlargest_index(counts.elements)
            when :value then values.sort_index
            else raise ArgumentError, "value_counts: sort: is false, :count or :value, not #{sort.inspect}"
            end
    [values[order].copy, counts[order].copy]
  end

  # Each cell's place among the distinct values, and those values.
  def factorize = distinct.values_at(2, 0)

  def union(other, sort: false) = CArray.concatenate(as_lists(other)).unique(sort:)
  def intersection(other, sort: false) = as_lists(other).then { |ours, its| ours[ours.is_in(its)].unique(sort:) }
  def difference(other, sort: false) = as_lists(other).then { |ours, its| ours[ours.is_in(its).not].unique(sort:) }

  # The most frequent values, in ascending order. With `axis`, an Array of them for each slab.
  def mode(axis: nil)
    return each_slab(axis:).map(&:mode) if axis

    values, counts = distinct
    values.empty? ? values : values[counts.eq(counts.max)].sort_copy
  end

  # A copy in which each cell that equals an earlier one is masked. NaN equals none.
  def mask_duplicates(axis: nil)
    places = axis ? CArray.int64(*shape).seq!(axis:) : template(:int64).seq!
    mask_where(search(self, 0, axis:).ne(places).strip_mask(false))
  end

  private

  # Both flat, in a type that holds the values of either.
  def as_lists(other)
    raise ArgumentError, "a set is a list of values, not a Range: use to_a" if other.is_a?(Range)

    CArray.promote_list([self, CArray.cast(other)]).map(&:flatten)
  end
end
