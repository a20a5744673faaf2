-- An inner loop that only emits, at a scanned place, is not merged with one that feeds another scan.
-- ==
-- input { [[1.0, 2.0], [-3.0, 1.0]] [[1.0, 2.0], [3.0, 4.0]] [5.0, 6.0] }
-- output { [-3.0, 1.0] [3.0, 4.0] [[0.0, 0.0], [5.0, 6.0]] }

#[noinline]
def keep [n] (verdict: bool) (_: [n]f64) : bool = verdict

def first_negative_row [n] (rows: [n][n]f64) : [n]f64 =
  let negative = (partition (\row -> keep (f64.sum row > 0) row) rows).1
  in if length negative > 0 then negative[0] else replicate n 0

entry main [n] (rows: [n][n]f64) (tangent: [n][n]f64) (adjoint: [n]f64) =
  (first_negative_row rows, jvp first_negative_row rows tangent, vjp first_negative_row rows adjoint)
