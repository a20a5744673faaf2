# frozen_string_literal: true

require_relative "numo_helper"

# The 16-bit floats, against their definitions.
class HalfTest < NumoTest
  # The bits of the fraction, the exponent's bias, and the pattern of infinity.
  FORMATS = { HFloat => [10, 15, 0x7c00], BFloat => [7, 127, 0x7f80] }.freeze

  # The value of a pattern without its sign. That of infinity is the next power of two.
  def magnitude(type, bits)
    digits, bias, = FORMATS[type]
    exponent, fraction = bits.divmod(1 << digits)
    Math.ldexp(exponent == 0 ? fraction : fraction + (1 << digits), [exponent, 1].max - bias - digits)
  end

  def patterns(array) = array.to_binary.unpack("S*")

  def test_every_pattern_widens_exactly_and_narrows_back
    FORMATS.each do |type, (_, _, infinity)|
      all = type.from_binary([*0...65_536].pack("S*"))
      sizes = Array.new(32_768) { |bits| bits < infinity ? magnitude(type, bits) : [INFINITY, NAN][bits <=> infinity] }
      expected = (sizes + sizes.map(&:-@)).map { _1.nan? ? "NaN" : [_1].pack("D") }
      numbers = [*0..infinity, *32_768..(32_768 + infinity)]
      [all, SFloat.cast(all), DFloat.cast(all), DComplex.cast(all).real].each do |wide|
        assert_equal(expected, wide.to_a.map { _1.nan? ? "NaN" : [_1].pack("D") })
        assert_equal numbers, patterns(type.cast(wide)).values_at(*numbers)
      end
      assert_equal numbers, patterns(type.cast(all.to_a)).values_at(*numbers)
    end
  end

  def test_every_tie_goes_to_even_and_its_neighbours_to_the_nearer
    FORMATS.each do |type, (_, _, infinity)|
      lower = [*0...infinity]
      ties = lower.map { |bits| (magnitude(type, bits) + magnitude(type, bits + 1)) / 2 }
      { ties => lower.map { _1 + (_1 % 2) }, ties.map(&:prev_float) => lower,
        ties.map(&:next_float) => lower.map(&:succ) }.each do |numbers, expected|
        assert_equal expected, patterns(type.cast(numbers))
        assert_equal(expected.map { _1 | 0x8000 }, patterns(type.cast(-DFloat.cast(numbers))))
      end
      assert_equal(lower.map { _1 + (_1 % 2) }, patterns(type.cast(SFloat.cast(ties))))
    end
  end

  def test_integers_round_once
    assert_cells [2048.0, 2052.0, 65_504.0, INFINITY], HFloat.cast(Int32[2049, 2051, 65_519, 65_520])
    assert_cells [2.0**40, (2.0**40) + (2**33)], BFloat.cast(Int64[0, 1] + (2**40) + (2**32))
    all = HFloat.from_binary([*0...0x7c00].pack("S*"))
    assert_equal all.to_a.map(&:to_i), Int32.cast(all).to_a
  end

  def test_sums_accumulate_in_single_precision
    small = HFloat.new(1_000_000).fill(0.001)
    assert_equal HFloat[small[0] * 1_000_000][0], small.sum
    ones = HFloat.ones(4096)
    assert_equal [1.0, 4096.0, 4096.0], [ones.mean, ones.dot(ones), ones.cumsum[-1]]
    assert_in_delta 424.25, HFloat[-300, 300].stddev
  end
end
