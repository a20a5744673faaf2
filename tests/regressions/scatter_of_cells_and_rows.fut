-- A scatter that may skip, whose first target has cells and whose second has rows.
-- ==
-- input { [true, false, true] 2i64 } output { [1, 0, 3] [[1, 1], [0, 0], [3, 3]] }

entry main [m] (keeps: [m]bool) (n: i64) =
  let places = map2 (\i keep -> if keep then i else -1) (iota m) keeps
  let values = tabulate m (\i -> (i32.i64 i + 1, replicate n (i32.i64 i + 1)))
  in unzip (scatter (replicate m (0i32, replicate n 0i32)) places values)
