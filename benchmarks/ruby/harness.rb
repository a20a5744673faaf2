# frozen_string_literal: true

# The suites of rows that the benchmark times. Each file in suites/ declares one:
#
#   Bench.suite "eager", raido: "raido/carray", rival: "carray" do
#     row "a + b", group: "operators" do |side|  # :raido or :rival
#       a = b = CArray.float64(10)               # not timed
#       -> { a + b }                             # timed; its result is compared with the other side's
#     end
#   end
#
# `rival` names a library, which is looked for on the load path given by --rival. Without one, both processes load
# Raido, and each row builds its own rival when `side` is :rival.
module Bench
  # `tolerance` is relative to the largest number in the result. Nil leaves random results unchecked.
  Row = Struct.new(:name, :group, :tolerance, :prepare)

  # Rows, and the libraries that run them.
  class Suite
    attr_reader :name, :raido, :rival, :rows

    def initialize(name, raido:, rival: nil)
      @name = name
      @raido = raido
      @rival = rival
      @rows = []
    end

    # Rows of one `group` share a geometric mean.
    def row(name, group: "all rows", tolerance: 1e-9, &prepare)
      rows << Row.new(name, group, tolerance, prepare)
    end
  end

  class << self
    def suites = @suites ||= {}

    def suite(name, **libraries, &)
      (suites[name] = Suite.new(name, **libraries)).instance_eval(&)
    end
  end
end

Dir["suites/*.rb", base: __dir__].each { |file| require_relative file }
