-- Derivatives of reductions, matrix products, gathers, scans and loops.

def dot [n] (xs: [n]f64) (ys: [n]f64) = f64.sum (map2 (*) xs ys)

entry logistic [n] [d] (weights: [d]f64) (samples: [n][d]f64) (labels: [n]bool) =
  let cost w x label = let z = dot w x / f64.i64 d in f64.log (1 + f64.exp (if label then -z else z))
  in vjp (\w -> f64.sum (map2 (cost w) samples labels)) weights 1

entry network [n] [d] [h] (first: [h][d]f64) (second: [h]f64) (samples: [n][d]f64) (targets: [n]f64) =
  let predict (w1, w2) x = dot w2 (map (\row -> f64.tanh (dot row x / f64.i64 d)) w1)
  let loss w = f64.sum (map2 (\x y -> let miss = predict w x - y in miss * miss) samples targets)
  in vjp loss (first, second) 1

-- The forces in a network of springs, from its energy.
entry springs [n] [m] (points: [n][3]f64) (ends: [m][2]u32) =
  let energy (ps: [n][3]f64) =
    f64.sum (map (\e ->
                    let gap = map2 (-) ps[i64.u32 e[0] % n] ps[i64.u32 e[1] % n]
                    let stretch = f64.sqrt (dot gap gap + 0.01) - 0.5
                    in stretch * stretch)
                 ends)
  in vjp energy points 1

-- How the value of a bond depends on the rate in each period.
entry discounting [n] (rates: [n]f64) (payments: [n]f64) =
  vjp (\rs -> dot payments (map (\total -> f64.exp (-total / f64.i64 n)) (scan (+) 0 rs))) rates 1

def swing (steps: i64) (angle: f64) =
  (loop (angle, speed) = (angle, 0) for _i < steps do
     let speed = speed - 0.01 * f64.sin angle
     in (angle + 0.01 * speed, speed)).0

entry pendulums_forward [n] (steps: i64) (angles: [n]f64) = map (\angle -> jvp (swing steps) angle 1) angles

entry pendulums_reverse [n] (steps: i64) (angles: [n]f64) = map (\angle -> vjp (swing steps) angle 1) angles
