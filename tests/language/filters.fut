-- `filter` and the partitions keep the order of the elements.

-- ==
-- entry: some
-- input { [3, -1, 4, -5] } output { [3, 4] }
-- input { [-1] } output { empty([0]i32) }
-- input { empty([0]i32) } output { empty([0]i32) }
entry some (xs: []i32) = filter (> 0) xs

-- ==
-- entry: halves
-- input { [1, 2, 3, 4, 5] } output { [2, 4] [1, 3, 5] }
entry halves (xs: []i32) = partition (\x -> x % 2 == 0) xs

-- ==
-- entry: thirds
-- input { [6, 1, 3, 2, 9, 5, 4] } output { [6, 2, 4] [3, 9] [1, 5] }
entry thirds (xs: []i32) = partition2 (\x -> x % 2 == 0) (\x -> x % 3 == 0) xs

-- ==
-- entry: of_rows
-- input { [[1, 2], [4, 3], [5, 6]] } output { [[1, 2], [5, 6]] [[4, 3]] }
entry of_rows (m: [][]i32) = partition (\row -> row[0] < row[1]) m

-- ==
-- entry: long
-- input { 100000i64 } output { 14286i64 true }
entry long (n: i64) = let kept = filter (\i -> i % 7 == 0) (iota n) in (length kept, kept == map (* 7) (indices kept))
