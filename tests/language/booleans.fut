-- Logic, and the order in which it evaluates.

-- ==
-- entry: table
-- input { true false } output { false true false true false }
entry table (x: bool) (y: bool) = (x && y, x || y, !x, not y, x < y)

-- ==
-- entry: short_circuit
-- input { [1, 2] 5i64 } output { false true }
-- input { [1, 2] 1i64 } output { true true }
-- input { [1, 2] 0i64 } output { false false }
entry short_circuit [n] (xs: [n]i32) (i: i64) = (i < n && xs[i] == 2, i >= n || xs[i] == 2)

-- ==
-- entry: as_functions
-- input { [true, false] } output { false true false true }
-- input { empty([0]bool) } output { true false true false }
entry as_functions (xs: []bool) = (reduce (&&) true xs, reduce (||) false xs, and xs, or xs)

-- ==
-- entry: quantifiers
-- input { [2, 3] } output { false true }
-- input { [2, 4] } output { true true }
-- input { empty([0]i32) } output { true false }
entry quantifiers (xs: []i32) = (all (\x -> x % 2 == 0) xs, any (\x -> x % 2 == 0) xs)

-- ==
-- entry: chain
-- input { -1 } output { 0 }
-- input { 5 } output { 1 }
-- input { 50 } output { 2 }
entry chain (x: i32) = if x < 0 then 0i32 else if x < 10 then 1 else 2
