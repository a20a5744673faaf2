# frozen_string_literal: true

module Raido
  VERSION = "0.1.0"
end
