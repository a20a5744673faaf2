-- Views, literals, gathers and updates.

import "lib/check"

-- ==
-- entry: slices reshapes literals gathers updates branches
-- input { [0.5, -1.25, 2.0, 0.75, 1.5, -0.3] } output { true }

def squares = map (\x -> x * x : f64)

entry slices [n] (xs: [n]f64) =
  agrees (\v -> squares (v[1:4] ++ take 3 v[::2] ++ reverse v ++ rotate 2 v ++ take 2 v[4:0:-3])) xs

entry reshapes [n] (xs: [n]f64) =
  let f v =
    let grid = unflatten (sized (2 * (n / 2)) v)
    let flat = flatten (transpose grid)
    in squares flat ++ flatten (replicate 2 grid[1]) ++ [flat[3] * flat[2]]
  in agrees f xs

entry literals [n] (xs: [n]f64) =
  agrees (\v -> let rows = [v, squares v, v] in rows[n % 2 + 1] ++ rows[0] ++ [v[0], 1, v[0] * v[1]]) xs

entry gathers [n] (xs: [n]f64) = agrees (\v -> tabulate (2 * n) (\i -> v[i * i % n] * v[i / 2])) xs

entry updates [n] (xs: [n]f64) =
  let f v =
    let grid = replicate 3 (squares v)
    let grid[1] = map2 (*) v grid[0]
    let grid[2, 1:3] = v[3:5]
    let grid[0, 0] = grid[1, 1] * grid[2, 2]
    in squares (flatten grid)
  in agrees f xs

entry branches [n] (xs: [n]f64) =
  let f v =
    let w = if v[0] > 0 then squares v with [1] = v[2] else reverse v
    let u = if v[1] > 0 then w else map (* w[3]) v
    in if u[0] > 100 then u else map2 (*) u w
  in agrees f xs

-- ==
-- entry: empty
-- input { empty([0]f64) 3i64 } output { empty([0]f64) }
entry empty (xs: []f64) (far: i64) = vjp (\v -> f64.sum (map (\x -> x * v[far]) v)) xs 1

-- A derivative fails where its function does.
-- ==
-- entry: out_of_bounds
-- input { [1.0] [0i64, 1i64] } error: Index \[1\] out of bounds
entry out_of_bounds (xs: []f64) (is: []i64) = vjp (\v -> f64.sum (map (\i -> v[i]) is)) xs 1
