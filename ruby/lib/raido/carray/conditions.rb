# frozen_string_literal: true

# Choosing and masking cells by conditions.
class CArray
  # The bounds that each value of `is_between`'s `exclude:` leaves out.
  EXCLUSIONS = Ractor.make_shareable({ nil => [], lower: [:lower], upper: [:upper], both: %i[lower upper] })
  private_constant :EXCLUSIONS

  class << self
    # For each cell, the choice of the first condition that holds there.
    def select(conditions, choices, default: 0, data_type: nil)
      raise ArgumentError, "select takes conditions, and a choice for each" if conditions.size != choices.size
      raise ArgumentError, "select needs at least one condition" if conditions.empty?

      chosen = conditions.first.template(data_type || result_type(*choices, default)).fill(default)
      conditions.zip(choices).reverse_each { |condition, choice| chosen.fill(condition.then_else(choice, chosen)) }
      chosen
    end

    # What the block makes of the values, unless one of them is `UNDEF`.
    def guard_undef(*values, fill_value: UNDEF)
      values.any? { |value| value.equal?(UNDEF) } ? fill_value : yield(*values)
    end
  end

  def divmod(other)
    remainder = self % other
    return [self / other, remainder] if remainder.integer?

    # Rounding the exact multiple keeps the pair consistent where the plain quotient rounds up to an integer.
    [((self - remainder) / other).round, remainder]
  end

  # Takes two bounds or a Range. A bound that is `nil` leaves its side open.
  def is_between(lower, upper = nil, exclude: nil)
    excluded = EXCLUSIONS.fetch(exclude) { raise ArgumentError, "exclude: is :lower, :upper or :both, not #{exclude}" }
    if lower.is_a?(Range)
      excluded += [:upper] if lower.exclude_end?
      return within_bounds(lower.begin, lower.end, excluded)
    end
    within_bounds(lower, upper, excluded)
  end

  # For each cell, the choice that it is the index of.
  def choose(choices, data_type: nil)
    raise DataTypeError, "choose is a method of integer arrays" unless integer? || boolean?
    raise IndexError, "a cell is no index of #{choices.size} choices" unless is_between(0...choices.size).all

    type = data_type || CArray.result_type(*choices)
    CArray.select(Array.new(choices.size) { |index| eq(index) }, choices, data_type: type)
  end

  # Each callable is given only the cells on its side of the condition.
  def conditional(condition, if_true, if_false, data_type: nil)
    sides = [checked_condition(condition), ~condition]
    parts = sides.zip([if_true, if_false]).map { |side, branch| branch.call(self[side]) }
    result = template(data_type || CArray.result_type(*parts))
    sides.zip(parts) { |side, part| result[side] = part }
    condition.has_mask? ? result.inherit_mask(condition) : result
  end

  def replace_where(condition, value)
    checked_condition(condition)
    copy.tap { |cells| cells[condition] = value.is_a?(CArray) && value.shape == shape ? value[condition] : value }
  end

  # A copy, masked at the cells that the keys of `[]` pick.
  def mask_where(key, *keys) = copy.tap { |cells| cells[key, *keys] = UNDEF }
  def mask_eq(value) = mask_where(eq(value))

  private

  def within_bounds(lower, upper, excluded)
    above = excluded.include?(:lower) ? gt(lower) : ge(lower) unless lower.nil?
    below = excluded.include?(:upper) ? lt(upper) : le(upper) unless upper.nil?
    above && below ? above & below : above || below || eq(self)
  end

  def checked_condition(condition)
    return condition if condition.is_a?(CArray) && condition.boolean? && condition.shape == shape

    raise ArgumentError, "the condition has to be a boolean array of shape #{shape}"
  end
end
