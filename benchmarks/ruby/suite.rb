# frozen_string_literal: true

# Each file in suites/ declares one suite of rows:
#
#   Bench.suite raido: "raido/carray", rival: "carray", peer: "CArray" do
#     row "a + b", group: "operators", cells: 10 do |side|  # :raido or :rival
#       a = b = CArray.float64(10)                          # not timed
#       -> { a + b }                                        # timed; its result is compared with the other side's
#     end
#   end
#
# `rival` names the peer's library. Without one both sides load Raido, and each row builds its own peer for :rival.
module Bench
  RAIDO = "Raido"

  # Rows, and the libraries that run them.
  class Suite
    attr_reader :rows

    def initialize(raido:, peer:, rival: raido)
      @libraries = { raido:, rival: }
      @peer = peer
      @rows = []
      @blocks = {}
    end

    # `facts` are those of harness/workload.py. A row whose `peer` is nil is timed on Raido alone.
    def row(name, peer: @peer, **facts, &block)
      rows << { name:, contenders: [RAIDO, *peer], **facts }
      @blocks[[name, facts[:cells]]] = block
    end

    # Gives the call to time.
    def prepare(contender, name, cells)
      side = contender == RAIDO ? :raido : :rival
      require @libraries.fetch(side)
      @blocks.fetch([name, cells]).call(side)
    end
  end

  class << self
    attr_reader :declared

    def suite(**libraries, &) = (@declared = Suite.new(**libraries)).instance_eval(&)
  end
end
