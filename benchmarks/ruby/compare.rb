# frozen_string_literal: true

# Times each row on Raido and on its rival, in separate processes that take turns, and compares their results.

require "json"
require "optparse"
require "rbconfig"
require_relative "harness"

module Bench
  # A row could not be run, or its two results differ.
  class Failure < StandardError; end

  # A worker process.
  class Side
    def initialize(suite, name, load_path)
      includes = load_path.map { |folder| "-I#{folder}" }
      @name = name
      @pipe = IO.popen([RbConfig.ruby, *includes, File.join(__dir__, "worker.rb"), suite.name, name], "r+")
    end

    def ask(*request)
      @pipe.puts JSON.generate(request)
      reply = JSON.parse(@pipe.gets || abort("the #{@name} process has stopped"), allow_nan: true)
      reply.fetch("value") { raise Failure, "#{@name}: #{reply['error']}" }
    end

    def close = @pipe.close
  end

  # Runs one suite and prints its table.
  class Comparison
    BATCH_SECONDS = 0.05

    def initialize(suite, options)
      @suite = suite
      @options = options
      @ratios = Hash.new { |groups, group| groups[group] = [] }
      @passed = true
    end

    # Whether every row ran, and gave its rival's result.
    def run
      puts "\n#{@suite.name}"
      @sides = start_sides
      print_line("", %w[raido rival ratio].first(@sides.size == 2 ? 3 : 1))
      @suite.rows.each_with_index { |row, number| report(row, number) if row.name.match?(@options[:only]) }
      @ratios.each { |group, ratios| print_line("geometric mean: #{group}", ["", "", times(geometric_mean(ratios))]) }
      @sides.each(&:close)
      @passed
    end

    private

    def start_sides
      own = [File.expand_path("../../ruby/lib", __dir__), *@options[:extension]]
      sides = [Side.new(@suite, "raido", own)]
      return sides << Side.new(@suite, "rival", own) unless @suite.rival
      return sides << Side.new(@suite, "rival", @options[:rival]) if rival_found?

      puts "There is no rival: give the folders of `#{@suite.rival}` and of its extension with --rival."
      sides
    end

    def rival_found? = @options[:rival].any? { |folder| File.file?(File.join(folder, "#{@suite.rival}.rb")) }

    def report(row, number)
      ours, theirs = seconds = measure(number)
      return print_line(row.name, [duration(ours)]) unless theirs

      check(row, *@sides.map { |side| side.ask("result", number) }) if row.tolerance
      @ratios[row.group] << (theirs / ours)
      print_line(row.name, [*seconds.map { |time| duration(time) }, times(theirs / ours)])
    rescue Failure => e
      @passed = false
      print_line(row.name, ["  FAILED: #{e.message}"])
    end

    # Each side's median.
    def measure(number)
      calls = @sides.map { |side| (BATCH_SECONDS / side.ask("prepare", number)).ceil }
      rounds = Array.new(@options[:rounds]) { @sides.zip(calls).map { |side, count| side.ask("time", count) } }
      rounds.transpose.map { |seconds| seconds.sort[seconds.size / 2] }
    end

    def check(row, ours, theirs)
      raise Failure, "the results have different sizes" unless ours.size == theirs.size

      allowed = row.tolerance * (theirs.select(&:finite?).map(&:abs).max || 0)
      wrong = ours.zip(theirs).find { |pair| !agree?(*pair.map(&:to_f), allowed) }
      raise Failure, "raido gives #{wrong[0]} where the rival gives #{wrong[1]}" if wrong
    end

    def agree?(a, b, allowed) = a == b || (a - b).abs <= allowed || (a.nan? && b.nan?)

    def geometric_mean(ratios) = Math.exp(ratios.sum { |ratio| Math.log(ratio) } / ratios.size)

    def times(ratio) = format("%.2fx", ratio)

    def duration(seconds) = seconds < 1e-3 ? format("%.2f us", seconds * 1e6) : format("%.2f ms", seconds * 1e3)

    def print_line(name, columns) = puts("  #{name.ljust(44)}#{columns.map { |column| column.rjust(12) }.join}")
  end
end

$stdout.sync = true
options = { extension: [], rival: [], only: //, rounds: 5 }
names = OptionParser.new("usage: cargo xtask bench-ruby [OPTIONS] [#{Bench.suites.keys.join(' ')}]") do |parser|
  parser.on("--rival PATH", "folders of the rivals, apart by colons") { |path| options[:rival] + path.split(":") }
  parser.on("--extension FOLDER", "the folder that holds raido/raido_ruby.so")
  parser.on("--only PATTERN", Regexp, "only rows whose names match")
  parser.on("--rounds COUNT", Integer, "turns that each side takes (5)")
end.parse(ARGV, into: options)

suites = names.empty? ? Bench.suites.values : names.map { |name| Bench.suites[name] || abort("no suite is #{name}") }
exit suites.map { |suite| Bench::Comparison.new(suite, options).run }.all?
