# frozen_string_literal: true

require "test_helper"
require "raido"

# The gem's specification and its examples.
class PackageTest < Minitest::Test
  ROOT = File.expand_path("../../..", __dir__)

  def test_the_specification
    specification = Gem::Specification.load(File.join(ROOT, "ruby/raido.gemspec"))
    assert_equal File.read(File.join(ROOT, "Cargo.toml"))[/^version = "(.*)"/, 1], specification.version.to_s
    assert_empty %w[exe/raido ext/raido/extconf.rb lib/raido/carray.rb sig/raido.rbs] - specification.files
  end

  Dir["examples/ruby/*.rb", base: ROOT].each do |path|
    define_method("test_#{File.basename(path, '.rb')}_example") do
      output, status = Open3.capture2e(*ruby_command, File.join(ROOT, path))
      assert_predicate status, :success?, output
      refute_empty output
    end
  end
end
