-- Imports are relative to the importing file, and each file is read once.

import "lib/geometry"
module units = import "lib/nested/units"
module soacs = import "/prelude/soacs"

-- ==
-- entry: across_files
-- input { 2 3 } output { 600 [20] }
entry across_files (w: i32) (h: i32) = (units.count (area w h), soacs.map (\x -> units.count (units.metres x)) [w])
