# frozen_string_literal: true

# A program that is written for Numo or Cumo, whichever has been loaded.
arrays = defined?(Cumo) ? Cumo : Numo
abort "the sum is wrong" unless arrays::Int32.new(4).seq.cumsum.to_a == [0, 1, 3, 6]
