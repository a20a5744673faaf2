-- Equality of compound values.

type token = #number i32 | #pair i32 i32 | #end

-- ==
-- entry: arrays
-- input { [[1, 2], [3, 4]] [[1, 2], [3, 4]] } output { true false }
-- input { [[1, 2], [3, 4]] [[1, 2], [3, 5]] } output { false true }
-- input { empty([0][2]i32) empty([0][2]i32) } output { true false }
entry arrays [n] [m] (xs: [n][m]i32) (ys: [n][m]i32) = (xs == ys, xs != ys)

-- ==
-- entry: records
-- input { 1 } output { true }
-- input { 2 } output { false }
entry records (x: i32) = {a = x, b = ([x, 2], ())} == {a = 1, b = ([1, 2], ())}

-- ==
-- entry: sums
-- input { 1 } output { [true, false, false, true] }
-- input { 2 } output { [false, false, false, false] }
entry sums (x: i32) =
  let t: token = #number x
  in [t == #number 1, t == #pair x x, t == #end, [t, #end] == [#number 1, #end]]

-- ==
-- entry: floats
-- input { [0f32, 1f32] } output { true }
-- input { [f32.nan] } output { false }
entry floats (xs: []f32) = xs == xs
