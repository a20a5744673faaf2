# frozen_string_literal: true

require "test_helper"
require "raido/carray"
require "raido/numo"

# What Marshal and `CArray.dump` have stored stays readable, and damage to it is an ordinary error.
class StoredFormsTest < Minitest::Test
  # Written by Raido 0.1, and never again.
  SAMPLE = File.expand_path("samples/arrays.marshal", __dir__)

  TRIALS = FULL ? 100_000 : 2000
  ODD_NUMBERS = [0, 1, -1, 17, 2**31, 2**40, 2**62, (2**63) - 1].freeze
  ODD_PARTS = (ODD_NUMBERS + [2**64, nil, 1.5, "", "x" * 64, [], [[]], :a]).freeze

  def samples = Marshal.load(File.binread(SAMPLE)) # rubocop:disable Security/MarshalLoad

  def test_the_sample_is_read
    expected = [[CArray, [[258, UNDEF], [0, 7]]], [CScalar, [1.5]], [Numo::Int16, [[1, 2], [3, -4]]],
                [Numo::DComplex, [Complex(1.0, -2.0)]], [Numo::Bit, [1, 0, 1]], [Numo::RObject, [:a, 2**70]]]
    assert_equal(expected, samples.map { |array| [array.class, array.to_a] })
    assert_equal [:int16, { "units" => "m" }], [samples.first.data_type, samples.first.attrs]
  end

  def test_mutated_carrays
    dumps = samples.grep(CArray).product(%i[big little]).map { |array, endian| CArray.dump(array, endian:) }
    each_mutant(RuntimeError) do |random|
      bytes = dumps.sample(random:).dup
      random.rand(1..3).times { mutate_bytes(bytes, random) }
      CArray.load(StringIO.new(bytes))
    end
  end

  def test_mutated_narrays
    arrays = samples.grep(Numo::NArray)
    each_mutant(ArgumentError, TypeError, RangeError, NoMemoryError) do |random|
      array = arrays.sample(random:)
      payload = array.marshal_dump.map(&:dup)
      list = [payload, payload[1]].sample(random:)
      list[random.rand(0..list.size)] = ODD_PARTS.sample(random:)
      array.class.allocate.tap { |loaded| loaded.marshal_load(payload) }
    end
  end

  def test_attributes_that_could_not_be_loaded_are_refused
    nested = ->(depth) { depth.times.inject(1) { |value, _| [value] } }
    array = CA_INT([1]).set_attr(:deep, nested[98])
    assert_equal array.attrs, CArray.load(CArray.dump(array)).attrs
    [nested[99], [].tap { |circle| circle << circle }].each do |value|
      assert_raises(ArgumentError) { array.set_attr(:deep, value) }
    end
  end

  private

  # Some mutants have to be accepted, and some refused.
  def each_mutant(*refusals)
    outcomes = Array.new(TRIALS) do |seed|
      yield(Random.new(seed)).inspect && :accepted
    rescue *refusals => e
      refute_match(/fault in Raido/, e.message, "seed #{seed}")
      :refused
    end
    assert_equal %i[accepted refused], outcomes.uniq.sort
  end

  def mutate_bytes(bytes, random)
    at = random.rand(0..bytes.size)
    case random.rand(4)
    when 0 then bytes[at, 1] = random.bytes(1)
    when 1 then bytes[at & ~7, 8] = [ODD_NUMBERS.sample(random:)].pack(%w[q< q>].sample(random:))
    when 2 then bytes[at, random.rand(1..20)] = ""
    else bytes[-random.rand(1..20), 1] = "{}[]:,&*!'\"-?<|%@ \n.0~".b[random.rand(22)]
    end
  end
end
