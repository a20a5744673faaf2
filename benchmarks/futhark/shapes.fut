-- Short inner axes, each axis of a reduction, and operands that are not read in order.

def dot [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)

entry axpy [n] (a: f32) (xs: [n]f32) (ys: [n]f32) = map2 (\x y -> a * x + y) xs ys

entry unit_vectors [n] (vs: [n][3]f32) =
  map (\v -> let length = f32.sqrt (dot v v) in map (/ length) v) vs

entry transform [n] (ms: [n][3][3]f32) (vs: [n][3]f32) = map2 (\m v -> map (dot v) m) ms vs

entry quaternions [n] (ps: [n][4]f32) (qs: [n][4]f32) =
  map2 (\p q ->
          [ p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3]
          , p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2]
          , p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1]
          , p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0]
          ])
       ps
       qs

entry row_sums [n] [m] (rows: [n][m]f64) = map f64.sum rows

entry column_sums [n] [m] (rows: [n][m]f64) = map f64.sum (transpose rows)

entry middle_maxima [a] [b] [c] (cube: [a][b][c]f32) = map (\plane -> map f32.maximum (transpose plane)) cube

entry symmetrise [n] (m: [n][n]f32) = map2 (map2 (\x y -> (x + y) / 2)) m (transpose m)

-- Every other sample, against the signal played backwards.
entry echo [n] (xs: [n]f32) =
  let half = n / 2
  in map2 (\x y -> x + 0.5 * y) (take half xs[::2]) (take half (reverse xs))

entry standardise [n] [m] (rows: [n][m]f64) =
  let mean xs = f64.sum xs / f64.i64 n
  let means = map mean (transpose rows)
  let spreads = map2 (\column mu -> f64.sqrt (mean (map (\x -> (x - mu) * (x - mu)) column))) (transpose rows) means
  in map (\row -> map3 (\x mu sigma -> (x - mu) / sigma) row means spreads) rows

entry masked_means [n] [m] (rows: [n][m]f32) (valid: [n][m]bool) =
  map2 (\row ok -> f32.sum (map2 (\x v -> if v then x else 0) row ok) / f32.i64 (i64.sum (map i64.bool ok))) rows valid
