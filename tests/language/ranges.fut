-- The three kinds of range.

-- ==
-- entry: up_to
-- input { 2 5 } output { [2, 3, 4] [2, 4] }
-- input { 3 3 } output { empty([0]i32) empty([0]i32) }
entry up_to (a: i32) (b: i32) = (a..<b, a..(a + 2)..<b)

-- ==
-- entry: down_to
-- input { 5 2 } output { [5, 4, 3] [5, 3] }
entry down_to (a: i32) (b: i32) = (a..>b, a..(a - 2)..>b)

-- ==
-- entry: through
-- input { 1i64 3i64 7i64 } output { [1i64, 3i64, 5i64, 7i64] }
-- input { 7i64 4i64 0i64 } output { [7i64, 4i64, 1i64] }
-- input { 2i64 3i64 2i64 } output { [2i64] }
entry through (a: i64) (b: i64) (c: i64) = a..b...c

-- ==
-- entry: whole_type
-- input { -128i8 127i8 } output { 256i64 127i8 }
entry whole_type (a: i8) (b: i8) = let r = a...b in (length r, last r)

-- ==
-- entry: sized_by_bound
-- input { 3i64 } output { [1i64, 3i64, 5i64] }
entry sized_by_bound (n: i64) = map2 (+) (0..<n) (1..2...n)

-- The distance from end to end has to fit an `i64`.
-- ==
-- entry: wide
-- input { -9223372036854775807i64 0i64 9223372036854775807i64 } error: is invalid
entry wide (a: i64) (b: i64) (c: i64) = a..b...c
