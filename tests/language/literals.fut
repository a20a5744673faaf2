-- Array and string literals.

-- ==
-- entry: mixed
-- input { 7 } output { [[7, 1], [2, 8]] }
entry mixed (x: i32) = [[x, 1], [2, x + 1]]

-- ==
-- entry: table
-- input { 1i64 2i64 } output { 6 2.5f32 }
entry table (i: i64) (j: i64) = ([[1i32, 2, 3], [4, 5, 6]][i, j], [(1, 1.5f32), (2i32, 2.5)][i].1)

-- ==
-- entry: rows
-- input { [1, 2] } output { [[1, 2], [2, 1], [0, 0]] }
entry rows (xs: [2]i32) = [xs, reverse xs, [0, 0]]

-- ==
-- entry: strings
-- input {} output { [104u8, 105u8, 10u8] [195u8, 169u8] 0i64 }
entry strings = ("hi\n", "é", length "")

-- ==
-- entry: fresh_each_time
-- input { 3i64 } output { [[1, 0, 0], [0, 1, 0], [0, 0, 1]] }
entry fresh_each_time (n: i64) = tabulate n (\i -> [0i32, 0, 0] with [i] = 1)
