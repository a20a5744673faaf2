-- Sizes that no array can have, or that an array does not have.

-- ==
-- entry: negative
-- input { -2i64 }
-- error: Range 0..1..<-2 is invalid
entry negative (n: i64) = replicate n 0i32

-- ==
-- entry: negative_rows
-- input { 0i64 -1i64 }
-- error: size cannot be negative
-- input { 2i64 -1i64 }
-- error: size cannot be negative
entry negative_rows (n: i64) (m: i64) = tabulate_2d n m (+)

-- ==
-- entry: ranges
-- input { 3 4 1 }
-- error: Range 3..4..<1 is invalid
-- input { 3 3 5 }
-- error: Range 3..3..<5 is invalid
-- input { 3 2 5 }
-- error: Range 3..2..<5 is invalid
entry ranges (a: i32) (b: i32) (c: i32) = a..b..<c

-- ==
-- entry: overlong_range
-- input { -9223372036854775807i64 9223372036854775807i64 }
-- error: Range .* is invalid
-- input { 3i64 2i64 }
-- error: Range 3...2 is invalid
entry overlong_range (a: i64) (b: i64) = a...b

-- ==
-- entry: coercion
-- input { [[1, 2]] 3i64 }
-- error: shape \[1\]\[2\] cannot match shape of type "\[1\]\[3\]i32"
entry coercion [n] (m: [n][]i32) (k: i64) = m :> [n][k]i32

-- ==
-- entry: unflattening
-- input { [1, 2] -1i64 -2i64 }
-- error: Cannot unflatten array of shape \[2\] to array of shape \[-1\]\[-2\]
-- input { empty([0]i32) 4294967296i64 4294967296i64 }
-- error: Cannot unflatten
entry unflattening (xs: []i32) (n: i64) (m: i64) = unflatten (sized (n * m) xs)

-- ==
-- entry: slice_update
-- input { [1, 2, 3] [4] }
-- error: shape \[1\] cannot match shape
entry slice_update (xs: *[]i32) (ys: []i32) = xs with [1:] = ys
