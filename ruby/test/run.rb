# frozen_string_literal: true

# Runs the tests in the given files and folders: ruby -I EXTENSION ruby/test/run.rb PATH... [MINITEST OPTIONS]

$LOAD_PATH.unshift(File.expand_path("../lib", __dir__), __dir__)
paths = ARGV.shift(ARGV.take_while { |argument| !argument.start_with?("-") }.size)
abort "usage: #{$PROGRAM_NAME} PATH... [MINITEST OPTIONS]" if paths.empty?

require "test_helper"
paths.each do |path|
  files = File.directory?(path) ? Dir["**/*_test.rb", base: path].map { |name| File.join(path, name) } : [path]
  files.each { |file| require File.expand_path(file) }
end
