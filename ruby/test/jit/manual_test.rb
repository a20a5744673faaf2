# frozen_string_literal: true

require "test_helper"
require "raido/jit"

class KernelManualTest < Minitest::Test
  MANUAL = File.expand_path("../../../docs/kernels.md", __dir__)

  def test_each_example_gives_what_it_shows
    examples = File.read(MANUAL).scan(/^```ruby\n(.*?)^```/m).flatten

    refute_empty examples
    examples.each { |text| instance_eval(text.gsub(/^(.+) # => (.+)$/, "assert_equal(\\2, \\1)"), MANUAL) }
  end
end
