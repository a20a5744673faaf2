# frozen_string_literal: true

require "test_helper"
require "raido/jit"

# Kernels over 8-bit and 16-bit cells compute in narrow lanes, and still give what Ruby's integers do.
class SmallCellsTest < Minitest::Test
  LENGTH = 300
  CONSTANTS = [0, 1, 2, 3, 7, 32, 127, 128, 255, 256, -1, -128, 32_767, 65_535].freeze
  TYPES = { a: [:uint8, 0..255], b: [:uint8, 0..255], c: [:int8, -128..127], d: [:int16, -32_768..32_767] }.freeze

  (FULL ? 200 : 4).times do |seed|
    define_method(:"test_expressions_#{seed}") do
      @random = Random.new(seed)
      @leaves = %w[a[i] b[i] c[i] d[i]].first(2 + (seed % 3))
      # One value that outgrows 16 bits widens a whole kernel, so each has few.
      compare(Array.new(2) { expression(3) }, seed.even? ? :uint8 : :int16)
    end
  end

  def test_limits_of_any_size
    compare(["a[i] > k ? 1 : 0", "k <= c[i] ? a[i] : 7", "a[i] + b[i] == k ? -1 : 0", "(a[i] - b[i]).abs"], :uint8)
  end

  private

  def pick(choices) = choices.sample(random: @random)

  def expression(depth)
    return pick(@leaves) if depth == 0

    left, right = Array.new(2) { expression(@random.rand(depth)) }
    pick(["(#{left} #{pick(%w[+ - & | ^])} #{right})", "(#{left} #{pick(%w[+ - * & ^])} #{pick(CONSTANTS)})",
          "(#{left} #{pick(%w[>> <<])} #{pick([1, 4, 8])})", "(#{left} / #{pick([3, 4, 9])})", "#{left}.abs",
          "(-#{left})", "(~#{left})", "[#{left}, #{right}].#{pick(%w[min max])}",
          "(#{left} #{pick(%w[< <= == != >])} #{pick([right, 'k', pick(CONSTANTS)])} ? #{right} : #{pick(@leaves)})"])
  end

  def compare(expressions, type)
    random = Random.new(1)
    cells = TYPES.values.map { |_, range| Array.new(LENGTH) { [random.rand(range), *range.minmax].sample(random:) } }
    arrays = TYPES.values.zip(cells).map { |(own, _), values| CArray.new(own, [LENGTH]).fill(values) }
    body = expressions.each_with_index.map { |text, row| "out[#{row}, i] = #{text}" }.join("\n")
    blocks = eval("->(out, k, a, b, c, d) { proc { |i| #{body} } }", binding, __FILE__, __LINE__) # rubocop:disable Security/Eval
    [-(2**40), -129, -1, 0, 127, 255, 256, 510, 2**32].each do |k|
      out = CArray.new(type, [expressions.size, LENGTH])
      CArray.jit_for(LENGTH, &blocks.call(out, k, *arrays))
      assert_equal in_ruby(blocks, out.shape, k, cells).to_type(type).to_a, out.to_a, "k = #{k}: #{body}"
    end
  end

  def in_ruby(blocks, shape, limit, cells)
    CArray.int64(*shape).tap { |out| LENGTH.times(&blocks.call(out, limit, *cells)) }
  end
end
