-- The types of what a server has stored in `opaque.bin`.

type shape = #dot {x: f32, y: f32} | #line ([2]i32) | #nothing

entry make : []shape = [#line [3, 4], #nothing, #dot {x = 0.5, y = 2}]

entry measure (shapes: []shape) =
  map (\(s: shape) ->
         match s
         case #dot {x, y} -> x + y
         case #line ends -> f32.i32 (ends[1] - ends[0])
         case #nothing -> 0)
      shapes
