# frozen_string_literal: true

# The slabs along some axes: one piece for each place on the others.
class CASlabIterator < CAIterator
  def initialize(source, axes)
    super()
    @source = source
    @axes = Raido::Native.axes(axes, source.ndim).sort
    @shape = source.shape.reject.with_index { |_, axis| @axes.include?(axis) }
    @division = Raido::Native::Slabs.new(@axes)
  end

  # An array of the source's shape, with what the block makes of each slab.
  def map(data_type: nil)
    return enum_for(:map, data_type:) unless block_given?

    results = CArray.new(data_type || source.data_type, source.shape)
    each_index { |index| store(results[*keys(index)], yield(piece(index))) }
    results
  end

  %i[cumsum cumprod cummax cummin cumcount sort_index sort_addr lag order strip_mask].each do |name|
    define_method(name) do |*arguments, **options|
      raise ArgumentError, "#{name} goes along one axis, but the slabs have #{@axes.size}" if @axes.size != 1

      source.public_send(name, *arguments, axis: @axes.first, **options)
    end
  end

  private

  def keys(index) = @axes.each_with_object(index.dup) { |axis, keys| keys.insert(axis, nil) }
  def piece(index) = (@readable ||= read_only(source))[*keys(index)]
end

# Ruby blocks over slabs.
class CArray
  # Yields a read-only view of each slab along `axis`.
  def each_slab(axis:, &block)
    return enum_for(:each_slab, axis:) unless block

    CASlabIterator.new(self, axis).each(&block)
    self
  end

  def map_slab(axis:, data_type: nil, &block) = CASlabIterator.new(self, axis).map(data_type:, &block)

  # One value for each slab: what the block makes of it or, with `init`, of that and each cell in turn.
  def reduce_slab(axis:, init: nil, data_type: nil, &block)
    CASlabIterator.new(self, axis).reduce(*[init].compact, data_type:, &block)
  end

  private

  # What `[]` gives for keys among which are `:>` or categories.
  def iterator_for(*keys)
    return CAGroupIterator.new(self, keys) if keys.any?(CACategorical)

    kept = keys.grep_v(Numeric)
    rest = kept.index { |key| key.equal?(:~) || key.equal?(false) } || kept.size
    axes = kept.each_index.select { |at| kept[at].equal?(:>) }.map { |at| at > rest ? at - kept.size : at }
    CASlabIterator.new(self[*keys.map { |key| key unless key.equal?(:>) }], axes)
  end
end
