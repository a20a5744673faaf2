# frozen_string_literal: true

require "raido/jit"
