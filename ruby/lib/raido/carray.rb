# frozen_string_literal: true

require_relative "../raido"
require_relative "block_source"

raise LoadError, "raido/carray cannot be loaded beside the carray gem: require it first" if defined?(CArray)

Raido::Native.define_carray

# Libraries that require "carray" or "carray/jit" from now on find this one first.
$LOAD_PATH.unshift(File.join(__dir__, "carray", "aliases"))
