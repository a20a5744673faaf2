# frozen_string_literal: true

# Writes a Makefile that builds the extension and the `raido` command with cargo.
#
# CARGO names the cargo to use, RAIDO_PROFILE its profile, and CARGO_TARGET_DIR a build folder to keep.

require "rbconfig"
require "shellwords"

# One word of a recipe, whatever characters it has.
def word(text) = Shellwords.escape(text).gsub("$", "$$")

cargo = ENV.fetch("CARGO", "cargo")
abort "Raido is built with Rust, but `#{cargo}` does not run: install it, or name it in CARGO." unless
  system(cargo, "--version")

# The sources lie inside a packaged gem, and around the gem in a checkout.
manifests = %w[../../workspace ../../..].map { |folder| File.expand_path("#{folder}/Cargo.toml", __dir__) }
manifest = manifests.find { |path| File.file?(path) }
abort "Raido's Rust sources are missing: package the gem with `cargo xtask dist gem`." unless manifest

# Headers that libclang may lack are looked for after its own.
headers = File.join(File.dirname(manifest), "ruby/ext/raido/include")
clang_arguments = "#{ENV.fetch('BINDGEN_EXTRA_CLANG_ARGS', '')} -idirafter #{Shellwords.escape(headers)}"

profile = ENV.fetch("RAIDO_PROFILE", "release")
kept = ENV.fetch("CARGO_TARGET_DIR", nil)
target = File.expand_path(kept || "target")
built = word(File.join(target, profile == "dev" ? "debug" : profile))

# RubyGems sets sitearchdir in the configuration or, in later versions, on make's command line.
File.write("Makefile", <<~MAKEFILE)
  sitearchdir = #{RbConfig::CONFIG.fetch('sitearchdir').gsub('$', '$$')}
  folder = "$(DESTDIR)$(sitearchdir)/raido"

  .PHONY: all install clean

  all:
  \tRUBY=#{word(RbConfig.ruby)} BINDGEN_EXTRA_CLANG_ARGS=#{word(clang_arguments)} \\
  \t  #{word(cargo)} build --locked --manifest-path #{word(manifest)} \\
  \t  --target-dir #{word(target)} --profile #{word(profile)} --package raido-ruby --package raido

  install: all
  \tmkdir -p $(folder)
  \tinstall -m 755 #{built}/libraido_ruby.so $(folder)/raido_ruby.#{RbConfig::CONFIG.fetch('DLEXT')}
  \tinstall -m 755 #{built}/raido $(folder)/raido
  \t$(MAKE) clean

  clean:
  \t#{kept ? 'true' : "rm -rf #{word(target)}"}
MAKEFILE
