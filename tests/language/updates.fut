-- In-place updates.

-- ==
-- entry: cell
-- input { [1, 2, 3] 1i64 } output { [1, 20, 3] }
entry cell (xs: *[]i32) (i: i64) = xs with [i] = 10 * xs[i]

-- ==
-- entry: rows_and_slices
-- input { [[1, 2], [3, 4], [5, 6]] } output { [[7, 0], [3, 8], [5, 9]] }
entry rows_and_slices (m: *[3][2]i32) =
  let m[0] = [0, 0]
  let m[:, 1] = [0, 8, 9]
  let m[:1, :1] = [[7]]
  in m

-- ==
-- entry: backwards
-- input { [1, 2, 3, 4] } output { [1, 9, 3, 8] }
entry backwards (xs: *[]i32) = xs with [::-2] = [8, 9]

-- ==
-- entry: copy_is_separate
-- input { [1, 2] } output { [1, 2] [0, 2] }
entry copy_is_separate (xs: []i32) = (xs, copy xs with [0] = 0)

-- ==
-- entry: through_fields
-- input { 1i64 } output { [[0, 0], [0, 5]] [3, 0] }
entry through_fields (i: i64) =
  let state = {rows = replicate 2 {cells = [0i32, 0], total = 0i32}}
  let state.rows[i].cells[i] = 5
  let state.rows[0].total = 3
  in (map (.cells) state.rows, map (.total) state.rows)

def swap 't (i: i64) (j: i64) (xs: *[]t) : *[]t =
  let (a, b) = (copy xs[i], copy xs[j])
  let xs[i] = b
  in xs with [j] = a

-- ==
-- entry: through_calls
-- input { [[1, 2], [3, 4]] } output { [[4, 3], [2, 1]] }
entry through_calls (m: *[][]i32) = map (\row -> swap 0 1 (copy row)) (swap 0 1 m)
