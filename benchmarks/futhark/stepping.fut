-- Many steps in sequence, each of a few small parallel loops.

def dot [n] (xs: [n]f64) (ys: [n]f64) = f64.sum (map2 (*) xs ys)

entry heat [n] (steps: i64) (rod: [n]f64) =
  loop rod for _i < steps do
    map3 (\left centre right -> centre + 0.1 * (left - 2 * centre + right)) (rotate (-1) rod) rod (rotate 1 rod)

entry waves [n] (steps: i64) (start: [n][n]f64) =
  (loop (now, before) = (start, start) for _i < steps do
     let next i j =
       if i == 0 || j == 0 || i == n - 1 || j == n - 1
       then 0
       else let around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
            in 1.999 * now[i, j] - 0.999 * before[i, j] + 0.2 * (around - 4 * now[i, j])
     in (tabulate_2d n n next, now)).0

type vector = {x: f64, y: f64, z: f64}

def plus (a: vector) (b: vector) = {x = a.x + b.x, y = a.y + b.y, z = a.z + b.z}
def times (k: f64) (a: vector) = {x = k * a.x, y = k * a.y, z = k * a.z}

entry planets [n] (steps: i64) (starts: [n][3]f64) =
  let zero = {x = 0, y = 0, z = 0}
  let dt = 1e-4
  let pull p q =
    let d = plus q (times (-1) p)
    let squared = d.x * d.x + d.y * d.y + d.z * d.z + 0.1
    in times (1 / (squared * f64.sqrt squared)) d
  let (positions, _) =
    loop (ps, vs) = (map (\s -> {x = s[0], y = s[1], z = s[2]}) starts, replicate n zero) for _i < steps do
      let vs = map2 (\p v -> plus v (times dt (reduce_comm plus zero (map (pull p) ps)))) ps vs
      in (map2 (\p v -> plus p (times dt v)) ps vs, vs)
  in map (\p -> [p.x, p.y, p.z]) positions

-- Solves a screened Poisson equation on a line.
entry conjugate_gradient [n] (steps: i64) (b: [n]f64) =
  let apply (v: [n]f64) =
    tabulate n (\i -> 2.0001 * v[i] - (if i > 0 then v[i - 1] else 0) - (if i < n - 1 then v[i + 1] else 0))
  let add_scaled xs k ys = map2 (\x y -> x + k * y) xs ys
  in (loop (x, r, p, norm) = (replicate n 0, b, b, dot b b) for _i < steps do
        let q = apply p
        let alpha = norm / dot p q
        let r = add_scaled r (-alpha) q
        let next = dot r r
        in (add_scaled x alpha p, r, add_scaled r (next / norm) p, next)).0

-- The score of the best path to each state.
entry viterbi [k] [t] (transitions: [k][k]f32) (emissions: [t][k]f32) =
  loop scores = replicate k 0 for emission in emissions do
    map2 (\into e -> e + f32.maximum (map2 (+) scores into)) transitions emission

entry knapsack [n] (capacity: i64) (weights: [n]u8) (values: [n]u8) =
  loop best = replicate capacity 0i32 for (weight, value) in zip weights values do
    let weight = i64.u8 weight + 1
    in tabulate capacity (\c -> if c < weight then best[c] else i32.max best[c] (best[c - weight] + i32.u8 value))
