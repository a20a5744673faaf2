-- Making and taking apart arrays with the prelude.

-- ==
-- entry: ends
-- input { [1, 2, 3] } output { 3i64 false 1 3 [2, 3] [1, 2] }
entry ends (xs: []i32) = (length xs, null xs, head xs, last xs, tail xs, init xs)

-- ==
-- entry: parts
-- input { [1, 2, 3] 2i64 } output { [1, 2] [3] }
-- input { [1] 0i64 } output { empty([0]i32) [1] }
entry parts (xs: []i32) (n: i64) = (take n xs, drop n xs)

-- ==
-- entry: rotations
-- input { [1, 2, 3] 1i64 } output { [2, 3, 1] }
-- input { [1, 2, 3] -1i64 } output { [3, 1, 2] }
-- input { [1, 2, 3] 302i64 } output { [3, 1, 2] }
entry rotations (xs: []i32) (r: i64) = rotate r xs

-- ==
-- entry: of_rows
-- input { [[1, 2], [3, 4]] } output { [[3, 4], [1, 2]] [[3, 4], [1, 2]] [[1, 2], [3, 4], [1, 2]] }
entry of_rows (m: [][]i32) = (reverse m, rotate 1 m, concat m m[:1])

-- ==
-- entry: making
-- input { 2i64 } output { [0i64, 1i64] [0i64, 1i64] [[true], [true]] [0i64, 10i64] }
entry making (n: i64) = (iota n, indices (replicate n 0f32), replicate n [true], tabulate n (* 10))

-- ==
-- entry: tables
-- input { 2i64 } output { [[0i64, 1i64], [10i64, 11i64]] [[[0i64, 1i64]], [[100i64, 101i64]]] }
entry tables (n: i64) = (tabulate_2d n n (\i j -> 10 * i + j), tabulate_3d n 1 n (\i j k -> 100 * i + 10 * j + k))

-- ==
-- entry: identities
-- input { [[1, 2], [3, 4]] } output { [[1, 3], [2, 4]] 1 2 3 }
entry identities (m: [][]i32) = (manifest (transpose m), opaque m[0, 0], trace m[0, 1], break m[1, 0])
