# frozen_string_literal: true

require_relative "lib/raido/version"

Gem::Specification.new do |spec|
  spec.name = "raido"
  spec.version = Raido::VERSION
  spec.summary = "Arrays, and Ruby blocks compiled to parallel kernels"
  spec.description = "The CArray, Numo and Cumo interfaces, and Futhark programs, on one array compiler."
  spec.authors = ["The Raido project"]
  spec.licenses = ["MIT", "Apache-2.0"]
  spec.required_ruby_version = ">= 3.1"
  spec.requirements = ["cargo", "make", "libclang", "gcc or clang"]

  # `cargo xtask dist` adds workspace/, the Rust sources. A checkout has them in the folder above this one.
  contents = Dir["{exe,lib,sig,workspace}/**/*", "LICENSE-*", "README.md", base: __dir__]
  spec.files = contents.select { |path| File.file?(File.join(__dir__, path)) }
  spec.extensions = ["ext/raido/extconf.rb"]
  spec.bindir = "exe"
  spec.executables = ["raido"]
  spec.metadata["rubygems_mfa_required"] = "true"
end
