# frozen_string_literal: true

require "test_helper"
require "raido/jit"
require_relative "support/kernel_generator"

# Seeded random kernels against the same block run by Ruby. RAIDO_TEST_SEEDS=100...200 picks other seeds.
class RandomKernelsTest < Minitest::Test
  SEEDS = Range.new(*ENV.fetch("RAIDO_TEST_SEEDS", FULL ? "0...300" : "0...16").split("...").map { Integer(_1) }, true)
  NAMES = [*KernelGenerator::READ.keys, *KernelGenerator::WRITTEN.keys, *KernelGenerator::SCALARS].freeze
  FAILURES = [ZeroDivisionError, IndexError, FloatDomainError, RuntimeError].freeze
  STORES = { float64: :to_f.to_proc, int32: -> { ((_1 + (2**31)) % (2**32)) - (2**31) }, uint8: -> { _1 % 256 },
             int64: :itself.to_proc }.freeze

  # An array as a kernel sees it: no subscript counts from the end, and a store wraps.
  class Cells
    attr_reader :type, :shape, :written

    def initialize(type, shape, cells, offset = 0)
      @type = type
      @shape = shape
      @cells = cells
      @offset = offset
      @written = []
    end

    def to_a = @cells[@offset, shape.inject(:*)]
    def [](*subscripts) = @cells[@offset + position(subscripts)]

    def []=(*subscripts, value)
      written << position(subscripts)
      @cells[@offset + written.last] = STORES.fetch(type).call(value)
    end

    private

    def position(subscripts)
      subscripts.zip(shape).inject(0) do |position, (index, extent)|
        raise IndexError unless (0...extent).cover?(index)

        (position * extent) + index
      end
    end
  end

  SEEDS.each do |seed|
    define_method(:"test_kernel_#{seed}") do
      random = Random.new(seed)
      body = KernelGenerator.new(random, hazard: [0, 0.1, 0, 0.4][seed % 4], risk: seed % 3 == 2 ? 0.3 : 0).body
      [71, 1500].each { |size| compare(body, size, random) }
    end
  end

  def test_math_is_within_two_ulp
    names = %w[sqrt cbrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh atanh erf erfc]
    random = Random.new(1)
    x = CA_DOUBLE(Array.new(200) { random.rand(1e-3...1.0) })
    out = CArray.double(names.size, 200)
    body = names.each_with_index.map { |name, row| "out[#{row}, i] = Math.#{name}(x[i])" }.join("\n")
    CArray.jit_for(200, &compile(%i[x out], body).call(x, out))
    names.zip(out.to_a).each do |name, row|
      x.to_a.zip(row).each do |argument, found|
        expected = Math.public_send(name, argument)
        assert_in_delta expected, found, 2 * (expected.abs.next_float - expected.abs), "#{name}(#{argument})"
      end
    end
  end

  private

  def compile(names, body)
    RubyVM::InstructionSequence.compile("->(#{names.join(', ')}) { proc do |i|\n#{body}\nend }").eval
  end

  def compare(body, size, random)
    scalars = [random.rand(-2..2), random.rand(4..21), random.rand(-1.0..1.0), random.rand < 0.5]
    models = models(size, scalars[1], random)
    arrays = arrays(models)
    extent = random.rand < 0.25 ? (size - 3).step(2, -1) : 2...(size - 2)
    plain = compile(NAMES, body.sub("CArray.double(5)", "[0.0] * 5")).call(*models.values, *scalars)
    block = compile(NAMES, body).call(*arrays.values, *scalars)
    expected = failure { extent.each(&plain) }
    assert_equal [expected], [failure { CArray.jit_for(extent, reassociate: false, &block) }], body
    models.each { |name, model| compare_cells(name, model, arrays[name], body, expected) }
  end

  def failure
    yield
    nil
  rescue *FAILURES => e
    e.class
  end

  # A loop without `raise` may have written beyond its failure, and so over what another statement had written.
  def compare_cells(name, model, array, body, failure)
    expected = model.to_a
    found = array.to_a.flatten
    places = expected.each_index.to_a
    if failure && !body.include?("raise")
      is_written_once = body.scan(/^#{name}\[/).size == 1 && !%i[low high].include?(name)
      places = is_written_once ? model.written.tally.select { |_, times| times == 1 }.keys : []
    end
    wrong = places.find { |at| expected[at].inspect != found[at].inspect }
    assert_nil wrong, -> { "#{name} has #{found[wrong]} for #{expected[wrong]} after\n#{body}\n" }
  end

  def models(size, width, random)
    draws = { float64: -2.0..2.0, int32: -100..100, uint8: 0..255, int64: 0...size }
    shared = Array.new(size + 1) { random.rand(draws[:float64]) }
    KernelGenerator::READ.merge(KernelGenerator::WRITTEN).to_h do |name, type|
      shape = { grid: [size, width], total: [1] }.fetch(name, [size])
      offset = %i[low high].index(name)
      cells = offset ? shared : Array.new(shape.inject(:*)) { random.rand(draws[type]) }
      [name, Cells.new(type, shape, cells, offset || 0)]
    end
  end

  def arrays(models)
    shared = CA_DOUBLE([models[:low][0], *models[:high].to_a])
    separate = models.transform_values do |model|
      CArray.new(model.type, model.shape).tap { _1[] = CA_DOUBLE(model.to_a).reshape(*model.shape) }
    end
    separate.merge(low: shared[0..-2], high: shared[1..])
  end
end
