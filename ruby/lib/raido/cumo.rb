# frozen_string_literal: true

require_relative "numo/namespace"

Raido::NArray.define("Cumo") { Raido::Native.define_cumo }

# Numo's twin for GPUs. Its results without axes stay on the device, as arrays, unless compatible mode is on.
module Cumo
  # The release of Cumo whose interface this is.
  VERSION = "0.7.0"
  NArray::VERSION = VERSION

  enable_compatible_mode unless ["", "0", "OFF", "NO"].include?(ENV.fetch("CUMO_COMPATIBLE_MODE", "").upcase)
end

require_relative "cumo/cuda"
require_relative "cumo/cudnn"
