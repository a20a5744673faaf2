-- Arithmetic errors, assertions and holes.

-- ==
-- entry: quotient remainder
-- input { 1 0 }
-- error: division by zero
entry quotient (x: i32) (y: i32) = x / y
entry remainder (x: i32) (y: i32) = x i32.%% y

-- ==
-- entry: power
-- input { 2 -1 }
-- error: negative exponent
entry power (x: i32) (y: i32) = x ** y

-- ==
-- entry: asserted
-- input { 3 } output { 4 }
-- input { -3 }
-- error: Assertion is false: \(x > 0\) && \(x < 9\)
entry asserted (x: i32) = assert ((x > 0) && (x < 9)) (x + 1)

-- ==
-- entry: discarded
-- input { -3 } output { -3 }
entry discarded (x: i32) = let _ = assert (x > 0) () in x

-- ==
-- entry: guarded
-- input { [2, 0] } output { [5, 0] }
entry guarded (xs: []i32) = map (\x -> if x == 0 then 0 else 10 / x) xs

-- ==
-- entry: hole
-- input { true } output { [1, 2] }
-- input { false }
-- error: hole
entry hole (finished: bool) = if finished then [1i32, 2] else ???

-- ==
-- entry: function_hole
-- input { [1] }
-- error: hole
entry function_hole (xs: []i32) : []bool = map ??? xs
