# frozen_string_literal: true

# What every test shares. A test requires this, and then the face that it needs.

require "minitest/autorun"
require "open3"
require "rbconfig"
require "tmpdir"

# Helpers and hooks for every test.
module TestHelper
  # Whether slow matrices run whole.
  FULL = ENV["RAIDO_TEST_FULL"] == "1"

  # With RAIDO_TEST_STRESS=1 each test starts on a compacted heap, and collects at every allocation for this long.
  STRESS_SECONDS = 1

  def after_setup
    super
    return unless ENV["RAIDO_TEST_STRESS"] == "1"

    GC.compact
    @stress_timer = Thread.new do
      sleep STRESS_SECONDS
      GC.stress = false
    end
    stress_collector
  end

  def before_teardown
    GC.stress = false
    @stress_timer&.kill&.join
    super
  end

  # Makes every allocation run a minor collection. A major one takes a hundred times as long.
  def stress_collector = GC.stress = 0x01

  # The command of a new Ruby that finds the gem where this one does.
  def ruby_command
    folders = %w[raido/version raido/raido_ruby].map { |name| $LOAD_PATH.resolve_feature_path(name).last }
    [RbConfig.ruby, *folders.map { |path| "-I#{File.dirname(path, 2)}" }]
  end

  # What a program prints in a Ruby of its own, in which it has to succeed.
  def run_ruby(source, env: {})
    Dir.mktmpdir do |folder|
      File.write(path = File.join(folder, "program.rb"), source)
      output, errors, status = Open3.capture3(env, *ruby_command, path, chdir: folder)
      assert_predicate status, :success?, errors
      output
    end
  end

  # Compares an array's cells with nested Arrays. Classes count, NaN equals NaN, and Floats may be `delta` apart.
  def assert_cells(expected, array, delta: 0)
    actual = array.to_a
    assert same_cells?(expected, actual, delta), -> { diff(expected, actual) }
  end

  private

  def same_cells?(expected, actual, delta)
    return false unless actual.instance_of?(expected.class)

    case expected
    when Array then expected.size == actual.size && expected.zip(actual).all? { |pair| same_cells?(*pair, delta) }
    when Complex then same_cells?(expected.rect.map(&:to_f), actual.rect.map(&:to_f), delta)
    when Float then expected.nan? ? actual.nan? : expected == actual || (expected - actual).abs <= delta
    else expected == actual
    end
  end
end

Minitest::Test.include(TestHelper)
