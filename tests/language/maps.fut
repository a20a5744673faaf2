-- `map` and `zip` at each arity, and nests of maps.

-- ==
-- entry: arities
-- input { [1, 2] } output { [2, 3] [2, 4] [3, 6] [4, 8] [5, 10] }
entry arities (x: []i32) =
  ( map1 (+ 1) x, map2 (+) x x, map3 (\a b c -> a + b + c) x x x
  , map4 (\a b c d -> a + b + c + d) x x x x, map5 (\a b c d e -> a + b + c + d + e) x x x x x
  )

-- ==
-- entry: zips
-- input { [1] [2] [3] [4] [5] } output { [2] [2] [3] [4] [5] }
entry zips (a: []i32) (b: []i32) (c: []i32) (d: []i32) (e: []i32) =
  ( (unzip (zip a b)).1, (unzip2 (zip2 a b)).1, (unzip3 (zip3 a b c)).2
  , (unzip4 (zip4 a b c d)).3, (unzip5 (zip5 a b c d e)).4
  )

-- ==
-- entry: product
-- input { [[1, 2], [3, 4]] [[5, 6, 7], [8, 9, 10]] } output { [[21, 24, 27], [47, 54, 61]] }
entry product (a: [][]i32) (b: [][]i32) = map (\row -> map (\column -> i32.sum (map2 (*) row column)) (transpose b)) a

-- ==
-- entry: gather
-- input { [10, 20, 30] [2i64, 0i64, 2i64] } output { [30, 10, 30] }
entry gather (xs: []i32) (is: []i64) = map (\i -> xs[i]) is

-- ==
-- entry: irregular
-- input { [0i64, 3i64, 5i64] } output { [0i64, 3i64, 10i64] [0i64, 2i64, 3i64] }
entry irregular (ns: []i64) =
  (map (\n -> i64.sum (iota n)) ns, map (\n -> length (filter (\i -> i % 2 == 0) (iota n))) ns)
