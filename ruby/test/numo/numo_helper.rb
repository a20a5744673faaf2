# frozen_string_literal: true

require "test_helper"
require "raido/numo"

# Gives a test Numo's classes by their short names.
class NumoTest < Minitest::Test
  include Numo

  NAN = Float::NAN
  INFINITY = Float::INFINITY
  INTEGERS = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64].freeze
  FLOATS = [HFloat, BFloat, SFloat, DFloat].freeze
  NUMBERS = [*INTEGERS, *FLOATS, SComplex, DComplex].freeze

  def assert_array(type, cells, array, delta: 0)
    assert_instance_of type, array
    assert_cells cells, array, delta:
  end

  def matrix(type = Int32) = type[[1, 2, 3], [4, 5, 6]]
end
