# frozen_string_literal: true

# Named values that describe an array, and that its files keep.
class CArray
  # What the trailer of a file may hold, less its own two levels.
  DEEPEST_ATTRIBUTE = 98
  private_constant :DEEPEST_ATTRIBUTE

  # The value is a String, a number, true, false, nil, or an Array or a Hash of those. A frozen copy is kept.
  def set_attr(name, value)
    @attrs = attrs.merge(name.to_s => plain_attribute(value)).freeze
    self
  end

  # A view has its parent's until it is given one of its own.
  def attrs = @attrs || parent&.attrs || {}.freeze
  def attr(name) = attrs[name.to_s]
  def has_attr?(name = nil) = name ? attrs.key?(name.to_s) : !attrs.empty?

  private

  def plain_attribute(value, depth = 0)
    raise ArgumentError, "an attribute nests at most #{DEEPEST_ATTRIBUTE} deep" if depth > DEEPEST_ATTRIBUTE

    case value
    when Integer, Float, true, false, nil then value
    when String, Symbol then -value.to_s
    when Array then value.map { |item| plain_attribute(item, depth + 1) }.freeze
    when Hash then value.to_h { |key, item| [key.to_s, plain_attribute(item, depth + 1)] }.freeze
    else raise TypeError, "an attribute cannot hold an instance of #{value.class}"
    end
  end
end
