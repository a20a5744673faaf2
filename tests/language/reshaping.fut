-- Flattening, unflattening and transposing.

-- ==
-- entry: flat_transpose
-- input { [[1, 2, 3], [4, 5, 6]] } output { [1, 4, 2, 5, 3, 6] }
entry flat_transpose (m: [][]i32) = flatten (transpose m)

-- ==
-- entry: regrouped
-- input { [1, 2, 3, 4, 5, 6] 3i64 2i64 } output { [[6, 5], [4, 3], [2, 1]] }
entry regrouped (xs: []i32) (n: i64) (m: i64) = unflatten (reverse xs :> [n * m]i32)

-- ==
-- entry: three
-- input { 2i64 } output { [[[0i64, 1i64]], [[2i64, 3i64]]] [0i64, 1i64, 2i64, 3i64] }
entry three (n: i64) = let cube = unflatten_3d (iota (n * 1 * n)) in (cube, flatten_3d cube)

-- ==
-- entry: four
-- input { 2i64 } output { 5i64 28i64 }
entry four (n: i64) = let cube = unflatten_4d (iota (n * n * 1 * n)) in (cube[1, 0, 0, 1], i64.sum (flatten_4d cube))

-- ==
-- entry: inner_axes_stay
-- input { [[[1, 2], [3, 4]]] } output { [[[1, 2]], [[3, 4]]] [[1, 2], [3, 4]] }
entry inner_axes_stay (cube: [][][]i32) = (transpose cube, flatten cube)

-- ==
-- entry: of_records
-- input { [[1, 2], [3, 4]] } output { [1, 3, 2, 4] [[1, 0], [3, 0], [2, 0], [4, 0]] }
entry of_records (m: [][]i32) = map (map (\x -> (x, [x, 0]))) m |> transpose |> flatten |> unzip
