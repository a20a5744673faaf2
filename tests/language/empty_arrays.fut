-- An empty array keeps the shape of the rows that it lacks.

-- ==
-- entry: literal
-- input { 3i64 } output { empty([0][3]i32) empty([3][0]i32) }
entry literal (n: i64) = let none: [0][n]i32 = [] in (none, transpose none)

-- ==
-- entry: mapped
-- input { empty([0]i32) 2i64 } output { empty([0][2]i32) empty([0][3][2]i32) }
entry mapped (xs: []i32) (n: i64) = (map (replicate n) xs, map (\x -> replicate (n + 1) (replicate n x)) xs)

-- ==
-- entry: filtered
-- input { [[1, 2], [3, 4]] } output { empty([0][2]i32) empty([0][2]i32) }
entry filtered (m: [][]i32) = (filter (\row -> row[0] > 9) m, m[:0])

-- ==
-- entry: combined
-- input { empty([0][2]i32) } output { [0, 0] empty([0][2]i32) empty([0]i32) empty([0][2]i32) }
entry combined [n] [m] (rows: [n][m]i32) =
  (reduce (map2 (+)) (rep 0) rows, scan (map2 (+)) (rep 0) rows, flatten rows, rotate 3 rows)

-- ==
-- entry: joined
-- input { empty([0][2]i32) [[1, 2]] } output { [[1, 2]] [[1, 2]] }
entry joined [m] (none: [][m]i32) (some: [][m]i32) = (none ++ some, some ++ none)
