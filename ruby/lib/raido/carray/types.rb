# frozen_string_literal: true

# The classes of data types, and conversions between types.
class CArray
  # The constructors that `CArray` shares with the classes of data types, which fix the type that it infers.
  module Constructors
    def zeros(*shape) = CArray.new(type_for(0.0), shape.flatten)
    def ones(*shape) = zeros(*shape).fill(1)
    def full(shape, value) = CArray.new(type_for(value), Array(shape)).fill(value)

    # `empty(2, 3)`, or `empty(type, [2, 3])`.
    def empty(*shape, bytes: nil)
      shape.first.is_a?(Integer) || shape.size == 1 ? zeros(*shape) : CArray.new(*shape, bytes:)
    end

    # Ones on the diagonal that lies `offset` above the main one.
    def eye(rows, columns = nil, offset = 0)
      zeros(rows, columns || rows).tap { |matrix| matrix.diagonal(offset).fill(1) }
    end

    def identity(size) = eye(size)

    # From `start` to before `stop`, by `step`.
    def arange(start, stop = nil, step = 1)
      return arange(0, start, step) unless stop
      raise ArgumentError, "the step of arange cannot be 0" if step == 0

      count = (stop - start).quo(step).ceil.clamp(0..)
      CArray.new(type_for(start, stop, step), [count]).seq!(start, step)
    end

    # `count` evenly spaced numbers, the last of which is exactly `stop`.
    def linspace(start, stop, count = 100)
      numbers = CArray.new(CArray.result_type(start, stop, 0.0), [count]).scale!(start, stop)
      type = type_for(start, stop, 0.0)
      return numbers if type == numbers.data_type

      numbers.template(type).then { |typed| typed.fill(typed.integer? ? numbers.floor : numbers) }
    end

    private

    def type_for(*values) = const_defined?(:DataType, false) ? self::DataType : CArray.result_type(*values)
  end
  extend Constructors

  # What the class of a data type can do. Its arrays are plain `CArray`s.
  module TypedClass
    include Constructors

    def new(*shape, &) = CArray.new(self::DataType, shape.flatten, &)
    def [](*rows) = Kernel.public_send("CA_#{self::DataType.upcase}", rows)
    def to_sym = self::DataType
  end

  integers = [8, 16, 32, 64].flat_map do |bits|
    half = 2**(bits - 1)
    [["Int#{bits}", { MIN: -half, MAX: half - 1 }], ["UInt#{bits}", { MIN: 0, MAX: (2 * half) - 1 }]]
  end
  single = { TINY: 2.0**-126, EPSILON: 2.0**-23 }
  double = { TINY: Float::MIN, EPSILON: Float::EPSILON }
  largest_single = (2.0 - single[:EPSILON]) * (2.0**127)
  others = {
    "Boolean" => {},
    "Float32" => { MIN: -largest_single, MAX: largest_single, **single },
    "Float64" => { MIN: -Float::MAX, MAX: Float::MAX, **double },
    "Cmplx64" => single,
    "Cmplx128" => double
  }
  TYPED_CLASSES = [*integers, *others].to_h do |name, limits|
    typed = const_set(name, Class.new.extend(TypedClass))
    { DataType: name.downcase.to_sym, **limits }.each { |constant, value| typed.const_set(constant, value) }
    [typed::DataType, typed]
  end.freeze
  private_constant :TYPED_CLASSES

  integers.map { |name, _| name.downcase.to_sym }.each do |type|
    # A copy in which cells beyond the type's range become its nearer limit.
    class_eval "def clip_#{type} = clip_type(:#{type})", __FILE__, __LINE__ # def clip_int8 = clip_type(:int8)
  end
  private :clip_type

  class << self
    def data_type_name(type) = result_type(type).to_s
    def sizeof(type) = new(type, [0]).bytes

    # The arrays, or views of them, in a type that holds the cells of all.
    def promote_list(list, data_type: nil)
      raise ArgumentError, "promote_list needs at least one array" if list.empty?

      type = data_type || joint_type(list)
      list.map { |array| wrap_readonly(array, type) }
    end

    # Anything as an array, which is a view of it if it is one already.
    def wrap_readonly(source, type = nil)
      array = cast(source)
      type.nil? || result_type(type) == array.data_type ? array : array.as_type(type)
    end

    def wrap_writable(source, type = nil) = wrap_readonly(source.to_ca(writable: true), type)

    private :joint_type

    private

    def typed_class(type) = TYPED_CLASSES.fetch(type)
  end

  def join(separator = nil) = flatten.to_a.join(separator)

  def real=(value)
    real.fill(value)
  end

  def imag=(value)
    imag.fill(value)
  end

  # What makes Ruby's own lists into arrays, in the type that their values have.
  module Convertible
    def to_ca(writable: false)
      raise "#{self.class}#to_ca makes a copy, which a write would not leave" if writable

      CArray.cast(self)
    end
  end
  [Array, Range, Enumerator::ArithmeticSequence].each { |list| list.include(Convertible) }
end

CA_SIZE = :int64
CA_RANK_MAX = 16

# The type of addresses is `int64`.
module Kernel
  alias CA_SIZE CA_INT64
  module_function :CA_SIZE
end
