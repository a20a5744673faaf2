# frozen_string_literal: true

# A label for each cell, held as integer codes into a list of labels. A masked cell is in no category.
class CACategorical
  attr_reader :codes, :labels

  # A code whose bits are all set, such as -1, stands for no category.
  def self.from_codes(codes, labels)
    raise CArray::DataTypeError, "from_codes: codes are integers, not #{codes.data_type}" unless codes.integer?

    new(codes.mask_where((~codes).eq(0)), labels)
  end

  def initialize(codes, labels)
    @labels = labels.to_a.dup.freeze
    raise ArgumentError, "the labels of categories have to differ" if @labels.uniq.size < @labels.size
    raise ArgumentError, "a code lies outside 0...#{@labels.size}" if (codes.lt(0) | codes.ge(@labels.size)).any

    @codes = codes.copy.freeze
  end

  def shape = codes.shape
  def ndim = codes.ndim
  def elements = codes.elements
  def has_mask? = codes.has_mask?
  def is_masked = codes.is_masked
  def to_a = decode(codes.to_a)
  def eq(label) = codes.eq(labels.index(label) || labels.size)
  def ne(label) = eq(label).not
  def count(*label) = label.empty? ? codes.count : eq(*label).count(true)

  # How many cells each category has, in the order of the labels.
  def category_sizes = codes.bincount(length: labels.size).to_type(:int64)

  def [](*keys)
    picked = codes[*keys]
    picked.is_a?(CArray) ? CACategorical.new(picked, labels) : decode(picked)
  end

  def inspect = "#<CACategorical shape=#{shape} labels=#{labels.inspect}>"

  private

  def decode(code)
    return code.map { |item| decode(item) } if code.is_a?(Array)

    code.equal?(UNDEF) ? code : labels[code]
  end
end

# Categories of numeric keys.
class CArray
  # The categories are the distinct values as they first appear, or sorted, or else the given `labels`.
  def categorize(labels: nil, sort_labels: false)
    codes, levels = factorize
    keys = levels.to_a
    labels = (labels || (sort_labels ? levels.sort : keys)).to_a
    codes = recoded(codes, keys, labels) unless labels.equal?(keys)
    CACategorical.new(codes.to_type(code_type(labels.size)), labels)
  end

  private

  # The narrowest that leaves its greatest value free.
  def code_type(categories)
    { uint8: 8, uint16: 16, uint32: 32, int64: 63 }.find { |_, bits| categories < 2**bits }.first
  end

  # Codes into `keys` as codes into `labels`. The last place keeps the table from being empty.
  def recoded(codes, keys, labels)
    places = labels.each_with_index.to_h.transform_keys { |label| plain_key(label) }
    CA_INT64([*keys.map { |key| places.fetch(plain_key(key), UNDEF) }, UNDEF])[codes.flatten].reshape(*shape)
  end

  # As a Hash key, 2.0 is not 2 and NaN is not NaN.
  def plain_key(key)
    return key unless key.is_a?(Float)
    return :nan if key.nan?

    key.finite? && key == key.to_i ? key.to_i : key
  end
end
