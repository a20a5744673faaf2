-- Attributes change no result.

-- ==
-- entry: unchecked
-- input { [1, 2, 3] 2i64 } output { 3 }
entry unchecked (xs: []i32) (i: i64) = #[unsafe] xs[i]

-- ==
-- entry: unfilled
-- input { [2i64, 0i64, 1i64] [1, 2, 3] } output { [2, 3, 1] [2, 3, 1] }
entry unfilled (is: []i64) (xs: []i32) = (scatter (#[scratch] copy xs) is xs, scatter (#[blank] copy xs) is xs)

-- ==
-- entry: never_evaluated
-- input { empty([0]i32) } output { 2i64 }
entry never_evaluated (xs: []i32) = length (#[scratch] replicate 2 xs[0])

-- ==
-- entry: tunable
-- input { 2i64 } output { 66i64 }
entry tunable (x: i64) = x + (#[param(block)] 64)

-- ==
-- entry: hints
-- input { [1, 2] } output { 5 2 3 }
entry hints (#[unknown] xs: []i32) =
  ( #[sequential] i32.sum (#[flattening(only_inner)] map (+ 1) xs)
  , #[unroll] loop x = 0 for i < 2 do x + xs[0] + 0 * i
  , #[opaque] #[trace(tag)] #[made_up(1, two)] xs[0] + xs[1]
  )
