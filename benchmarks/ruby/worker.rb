# frozen_string_literal: true

# One side of the benchmark. It answers each line of JSON on standard input with one on standard output.

require "json"
require_relative "harness"

module Bench
  # Prepares, times and checks one row at a time.
  class Worker
    # Raido compiles hot work in the background meanwhile.
    WARM_SECONDS = 0.3
    SAMPLES = 61

    def initialize(suite, side)
      @suite = suite
      @side = side
      require (side == :rival && suite.rival) || suite.raido
    end

    # Gives the seconds that a call takes once it is warm.
    def prepare(number)
      @work = nil
      GC.start
      @work = @suite.rows.fetch(number).prepare.call(@side)
      @work.call
      deadline = now + (@side == :raido ? WARM_SECONDS : WARM_SECONDS / 4)
      calls = 1
      calls *= 2 while (seconds = time(calls)) && now < deadline
      seconds
    end

    # Seconds a call, with the collections that its garbage causes.
    def time(calls)
      start = now
      work = @work
      done = 0
      work.call while (done += 1) <= calls
      (now - start) / calls
    end

    # Numbers that stand for the result of a call on fresh inputs.
    def result(number)
      @work = nil
      digest(@suite.rows.fetch(number).prepare.call(@side).call)
    end

    private

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    def digest(result)
      case result
      when Array then result.flat_map { |part| digest(part) }
      when Complex then result.rect
      when true, false then [result ? 1 : 0]
      else result.respond_to?(:shape) ? digest(sample(result)) : [Float(result)]
      end
    end

    # Cells spread evenly over an array.
    def sample(array)
      return array.to_a if array.size <= SAMPLES

      Array.new(SAMPLES) { |at| array[at * (array.size - 1) / (SAMPLES - 1)] }
    end
  end
end

replies = $stdout.dup
replies.sync = true
$stdout.reopen($stderr)
worker = Bench::Worker.new(Bench.suites.fetch(ARGV[0]), ARGV[1].to_sym)
$stdin.each_line do |line|
  replies.puts JSON.generate({ value: worker.public_send(*JSON.parse(line)) }, allow_nan: true)
rescue StandardError, NotImplementedError => e
  replies.puts JSON.generate({ error: "#{e.class}: #{e.message.lines.first&.chomp}" })
end
