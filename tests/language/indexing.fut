-- Indexing and slicing.

-- ==
-- entry: cells_and_rows
-- input { [[1, 2], [3, 4]] 1i8 } output { 3 [3, 4] 4 }
entry cells_and_rows (m: [][]i32) (i: i8) = (m[i, 0], m[i], m[i][i])

-- ==
-- entry: between
-- input { [1, 2, 3, 4] 1i64 3i64 } output { [2, 3] [2, 3, 4] [1, 2, 3] }
-- input { [1, 2] 2i64 2i64 } output { empty([0]i32) empty([0]i32) [1, 2] }
entry between (xs: []i32) (i: i64) (j: i64) = (xs[i:j], xs[i:], xs[:j])

-- ==
-- entry: strided
-- input { [0, 1, 2, 3, 4] 0i64 5i64 2i64 } output { [0, 2, 4] }
-- input { [0, 1, 2, 3, 4] 4i64 0i64 -3i64 } output { [4, 1] }
-- input { [0, 1, 2] 2i64 -1i64 -1i64 } output { [2, 1, 0] }
-- input { [0, 1, 2] 0i64 4i64 2i64 } output { [0, 2] }
-- input { [0, 1] 7i64 7i64 3i64 } output { empty([0]i32) }
entry strided (xs: []i32) (i: i64) (j: i64) (s: i64) = xs[i:j:s]

-- ==
-- entry: open_ended
-- input { [0, 1, 2, 3, 4] 3i64 } output { [0, 3] }
-- input { [0, 1, 2, 3, 4] -2i64 } output { [4, 2, 0] }
-- input { empty([0]i32) -1i64 } output { empty([0]i32) }
entry open_ended (xs: []i32) (s: i64) = xs[::s]

-- ==
-- entry: several_axes
-- input { [[1, 2, 3], [4, 5, 6]] } output { [2, 5] [[6, 4], [3, 1]] [5, 6] }
entry several_axes (m: [][]i32) = (m[:, 1], m[::-1, ::-2], m[1, 1:])

-- ==
-- entry: sections
-- input { [[1, 2], [3, 4]] } output { [2, 4] [[1], [3]] }
entry sections (m: [][]i32) = (map (.[1]) m, map (.[:1]) m)

-- ==
-- entry: long_stride
-- input { [1, 2, 3] 9223372036854775807i64 } output { [1] }
-- input { [1, 2, 3] -9223372036854775808i64 } output { [3] }
entry long_stride (xs: []i32) (stride: i64) = xs[::stride]
