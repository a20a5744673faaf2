-- Loop bodies that make small arrays of their own.

entry softmax [n] [k] (rows: [n][k]f32) =
  map (\row ->
         let peak = f32.maximum row
         let weights = map (\x -> f32.exp (x - peak)) row
         let total = f32.sum weights
         in map (/ total) weights)
      rows

-- Gauss-Jordan elimination, of matrices that are first made diagonally dominant.
entry solve [n] [k] (matrices: [n][k][k]f64) (sides: [n][k]f64) =
  let one a b =
    let rows = tabulate_2d k (k + 1) (\i j -> if j == k then b[i] else if i == j then a[i, j] + f64.i64 k else a[i, j])
    let solved =
      loop rows for p < k do
        let pivot = map (/ rows[p, p]) rows[p]
        in tabulate k (\i -> if i == p then pivot else map2 (\x y -> x - rows[i, p] * y) rows[i] pivot)
    in map (\row -> row[k]) solved
  in map2 one matrices sides

def insert [k] (sorted: *[k]f32) (last: i64) (x: f32) : *[k]f32 =
  let (sorted, at) = loop (sorted, at) = (sorted, last) while at > 0 && sorted[at - 1] > x do
                       (sorted with [at] = sorted[at - 1], at - 1)
  in sorted with [at] = x

entry median_filter [h] [w] (image: [h][w]f32) =
  tabulate_2d (h - 2) (w - 2) (\i j ->
    let sorted = loop sorted = replicate 9 0 for k < 9 do insert sorted k image[i + k / 3, j + k % 3]
    in sorted[4])

-- The squared distances from each query to its five nearest points.
entry nearest [n] [m] (queries: [n][3]f32) (points: [m][3]f32) =
  map (\query ->
         loop best = replicate 5 f32.inf for point in points do
           let distance = f32.sum (map2 (\a b -> (a - b) * (a - b)) query point)
           in if distance < best[4] then insert best 4 distance else best)
      queries

entry lorenz [n] (steps: i64) (starts: [n][3]f64) =
  let slope (s: [3]f64) = [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]
  let ahead s dt k = map2 (\x dx -> x + dt * dx) s k
  let dt = 0.005
  let runge_kutta s =
    let k1 = slope s
    let k2 = slope (ahead s (dt / 2) k1)
    let k3 = slope (ahead s (dt / 2) k2)
    let k4 = slope (ahead s dt k3)
    in ahead s (dt / 6) (map4 (\a b c d -> a + 2 * b + 2 * c + d) k1 k2 k3 k4)
  in map (\start -> loop s = start for _i < steps do runge_kutta s) starts

-- Over an alphabet of four letters.
entry edit_distances [n] [k] [m] (reads: [n][k]u8) (target: [m]u8) =
  map (\read ->
         let row =
           loop row = map i32.i64 (iota (m + 1)) for i < k do
             let corner = row[0]
             in (loop (row, corner) = (row with [0] = corner + 1, corner) for j < m do
                   let above = row[j + 1]
                   let change = corner + i32.bool (read[i] % 4 != target[j] % 4)
                   in (row with [j + 1] = i32.min change (i32.min above row[j] + 1), above)).0
         in row[m])
      reads
