# frozen_string_literal: true

require_relative "raido/version"
require "raido/raido_ruby"

# An array compiler and runtime. `require "raido/carray"`, `"raido/jit"` or `"raido/numo"` for arrays.
module Raido
  # The class of `UNDEF`, which a masked cell reads as. It is truthy, and neither nil nor NaN.
  class Undefined
    def self._load(_text) = INSTANCE

    def inspect = "UNDEF"
    alias to_s inspect

    def undef? = true
    def dup = self
    def clone(**) = self
    def _dump(_depth) = ""
  end
end
