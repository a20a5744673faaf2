-- `f16` rounds after each operation, but its sums do not.

-- ==
-- entry: rounds
-- input { 2048f16 } output { true 2050f16 }
entry rounds (x: f16) = (x + 1 == x, x + 2)

-- ==
-- entry: long_sum
-- input { 5000i64 } output { 5000f16 }
entry long_sum (n: i64) = f16.sum (replicate n 1)

-- ==
-- entry: functions
-- input { [4f16, 0.25f16] } output { [2f16, 0.5f16] [2f16, -2f16] 4f16 [17408u16, 13312u16] }
entry functions (xs: []f16) = (map f16.sqrt xs, map f16.log2 xs, f16.maximum xs, map f16.to_bits xs)

-- ==
-- entry: limits
-- input { 65504f32 } output { false true true true }
entry limits (x: f32) =
  (f16.isinf (f16.f32 x), f16.isinf (f16.f32 (2 * x)), 1 + f16.epsilon > 1, 1 + f16.epsilon / 2 == 1)
