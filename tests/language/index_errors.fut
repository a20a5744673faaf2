-- Indices, slices and updates that are out of bounds.

-- ==
-- entry: cell
-- input { [[1, 2]] 0i64 2i64 }
-- error: Index \[0, 2\] out of bounds for array of shape \[1\]\[2\]\.
-- input { [[1, 2]] -1i64 0i64 }
-- error: Index \[-1, 0\] out of bounds
entry cell (m: [][]i32) (i: i64) (j: i64) = m[i, j]

-- ==
-- entry: slice
-- input { [1, 2] 1i64 3i64 }
-- error: Index \[1:3\] out of bounds for array of shape \[2\]\.
-- input { [1, 2] 1i64 0i64 }
-- error: Index \[1:0\] out of bounds
-- input { [1, 2] -1i64 1i64 }
-- error: Index \[-1:1\] out of bounds
entry slice (xs: []i32) (i: i64) (j: i64) = xs[i:j]

-- ==
-- entry: strided
-- input { [1, 2] 0i64 2i64 0i64 }
-- error: Index \[0:2:0\] out of bounds
-- input { [1, 2] 0i64 3i64 2i64 }
-- error: Index \[0:3:2\] out of bounds
-- input { [1, 2] 2i64 0i64 -1i64 }
-- error: Index \[2:0:-1\] out of bounds
-- input { [1, 2] 1i64 -2i64 -1i64 }
-- error: Index \[1:-2:-1\] out of bounds
-- input { [1, 2] 0i64 9223372036854775807i64 2i64 }
-- error: out of bounds
entry strided (xs: []i32) (i: i64) (j: i64) (s: i64) = xs[i:j:s]

-- ==
-- entry: update
-- input { [1, 2] 2i64 }
-- error: Index \[2\] out of bounds for array of shape \[2\]\.
entry update (xs: *[]i32) (i: i64) = xs with [i] = 0

-- ==
-- entry: first_failure
-- input { [1, 2] [0i64, 5i64, 7i64] }
-- error: Index \[5\] out of bounds
entry first_failure (xs: []i32) (is: []i64) = map (\i -> xs[i]) is

-- A failure within the prelude is placed where the program calls it.
-- ==
-- entry: in_prelude
-- input { empty([0]i32) }
-- error: Index \[0\] out of bounds.*index_errors.fut:52
entry in_prelude (xs: []i32) = head xs

-- ==
-- entry: too_many
-- input { [1] 2i64 }
-- error: Index \[0:2\] out of bounds
-- input { [1] -1i64 }
-- error: Index \[0:-1\] out of bounds
entry too_many (xs: []i32) (n: i64) = take n xs
