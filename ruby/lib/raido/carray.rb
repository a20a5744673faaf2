# frozen_string_literal: true

require_relative "../raido"
require_relative "block_source"

raise LoadError, "raido/carray cannot be loaded beside the carray gem: require it first" if defined?(CArray)

Raido::Native.define_carray

require_relative "carray/types"
require_relative "carray/fills"
require_relative "carray/views"
require_relative "carray/positions"
require_relative "carray/joins"
require_relative "carray/conditions"
require_relative "carray/fuse"
require_relative "carray/library"

# Libraries that require "carray" or "carray/jit" from now on find this one first.
$LOAD_PATH.unshift(File.join(__dir__, "carray", "aliases"))
