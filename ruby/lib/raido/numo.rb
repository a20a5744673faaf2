# frozen_string_literal: true

require_relative "numo/namespace"

Raido::NArray.define("Numo") { Raido::Native.define_numo }

module Numo
  class NArray
    # The release of Numo::NArray whose interface this is.
    VERSION = "0.9.2.1"
  end
end
