# frozen_string_literal: true

# Calls a Futhark program on a CArray: heat spreads from a hot bar, and none is lost.

require "raido/carray"

heat = Raido.load(File.join(__dir__, "heat.fut"))

plate = CArray.float32(96, 192)
plate[40..55, 30..100] = 100
later = heat.diffuse(plate, 0.2, 600)

shades = " .:-=+*#%@"
tiles = later.blocks(8, 4).mean
(tiles * (shades.size - 1) / tiles.max).round.int32.each_slab(axis: 1) do |row|
  puts row.to_a.map { |level| shades[level] }.join
end
puts format("total heat: %<before>.0f before, %<after>.0f after", before: plate.sum, after: later.sum)
