# frozen_string_literal: true

# The worker for the suite that its argument names. docs/benchmarking.md describes the protocol.

require "json"
require_relative "suite"

module Bench
  # Each public method answers the request of its name. A process has one contender, and so one call at a time.
  class Worker
    SAMPLES = 61

    def initialize(suite)
      @suite = suite
    end

    def rows = @suite.rows

    def prepare(contender:, name:, cells:, **)
      @call = @suite.prepare(contender, name, cells)
      GC.start
    end

    def first(**)
      start = now
      @result = @call.call
      now - start
    end

    def digest(**)
      parts(@result)
    ensure
      @result = nil
    end

    # The collections that the calls' garbage causes are part of their time.
    def time(calls:, **)
      start = now
      call = @call
      done = 0
      call.call while (done += 1) <= calls
      now - start
    end

    private

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    # Of an array, its shape and evenly spread cells.
    def parts(result)
      return [[number(result)]] unless result.respond_to?(:shape)

      [result.shape, Array.new(SAMPLES) { |at| number(result[at * (result.size - 1) / (SAMPLES - 1)]) }]
    end

    def number(cell) = { true => 1, false => 0 }.fetch(cell) { Float(cell) }
  end
end

# Whatever a library prints must not pass for a reply.
replies = $stdout.dup
replies.sync = true
$stdout.reopen($stderr)
require_relative "suites/#{ARGV.fetch(0)}"
worker = Bench::Worker.new(Bench.declared)
$stdin.each_line do |line|
  arguments = JSON.parse(line, symbolize_names: true)
  replies.puts JSON.generate({ value: worker.public_send(arguments.delete(:request), **arguments) }, allow_nan: true)
rescue LoadError => e
  replies.puts JSON.generate({ absent: e.message })
rescue StandardError, NotImplementedError => e
  replies.puts JSON.generate({ error: "#{e.class}: #{e.message.lines.first&.chomp}" })
end
