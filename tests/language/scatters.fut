-- Scatters and histograms, which skip indices that are out of bounds.

-- ==
-- entry: cells
-- input { [0, 0, 0] [2i64, -1i64, 0i64, 3i64] [1, 2, 3, 4] } output { [3, 0, 1] [3, 9, 1] }
entry cells (dest: *[]i32) (is: []i64) (vs: []i32) = (scatter dest is vs, spread 3 9 is vs)

-- ==
-- entry: rows
-- input { [[0, 0], [0, 0]] [1i64] [[1, 2]] } output { [[0, 0], [1, 2]] }
entry rows (dest: *[][]i32) (is: []i64) (vs: [][]i32) = scatter dest is vs

-- ==
-- entry: grids
-- input { [0i64, 1i64, 0i64] [1i64, 0i64, 2i64] } output { [[0, 5], [6, 0]] [[[0, 5], [6, 0]]] }
entry grids (is: [3]i64) (js: [3]i64) =
  ( scatter_2d (replicate 2 [0i32, 0]) (zip is js) [5, 6, 7]
  , scatter_3d [replicate 2 [0i32, 0]] (zip3 [0, 0, 0] is js) [5, 6, 7]
  )

-- ==
-- entry: counts
-- input { [1i64, 1i64, 5i64, 0i64, -2i64] } output { [1, 2, 0] [11, 12, 10] }
entry counts (is: []i64) = (hist (+) 0i32 3 is (rep 1), reduce_by_index [10i32, 10, 10] (+) 0 is (rep 1))

-- ==
-- entry: of_pairs_and_rows
-- input { [0i64, 1i64, 0i64] [4, 5, 6] } output { [4, 5] [6, 5] [[10, 2], [5, 1]] }
entry of_pairs_and_rows (is: []i64) (xs: []i32) =
  let widen (a, b) (c, d) = (i32.min a c, i32.max b d)
  let (least, most) = unzip (hist widen (i32.highest, i32.lowest) 2 is (zip xs xs))
  in (least, most, hist (map2 (+)) [0, 0] 2 is (map (\x -> [x, 1]) xs))

-- ==
-- entry: grid_counts
-- input { [0i64, 0i64, 1i64] [1i64, 1i64, 2i64] } output { [[0, 2], [0, 0]] [[[0, 2], [0, 0]]] }
entry grid_counts (is: [3]i64) (js: [3]i64) =
  ( reduce_by_index_2d (replicate 2 [0i32, 0]) (+) 0 (zip is js) [1, 1, 1]
  , reduce_by_index_3d [replicate 2 [0i32, 0]] (+) 0 (zip3 [0, 0, 0] is js) [1, 1, 1]
  )
