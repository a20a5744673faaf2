-- Derivatives of derivatives.

import "lib/check"

def gradient [n] (f: [n]f64 -> f64) (xs: [n]f64) = vjp f xs 1

-- `agrees` on a gradient takes both modes over reverse mode.
-- ==
-- entry: of_maps of_products of_scans of_loops of_histograms over_forward
-- input { [0.5, -1.25, 2.0, 0.75] } output { true }
-- input { [0.5, 0.0, 2.0, 0.75] } output { true }
-- input { [0.5, 0.0, 0.0, 0.75] } output { true }

entry of_maps [n] (xs: [n]f64) =
  agrees (gradient (\v -> f64.sum (tabulate n (\i -> f64.sum (map (\y -> f64.sin (y * v[i * i % n])) v))))) xs

entry of_products [n] (xs: [n]f64) = agrees (gradient (\v -> f64.product v + f64.maximum v ** 3)) xs

entry of_scans [n] (xs: [n]f64) = agrees (gradient (\v -> f64.sum (map2 (*) (scan (*) 1 v) (scan (+) 0 v)))) xs

entry of_loops [n] (xs: [n]f64) =
  agrees (gradient (\v -> last (loop xs = copy v for i in 1..<n do xs with [i] = f64.sin (xs[i - 1] * v[0] + xs[i])))) xs

entry of_histograms [n] (xs: [n]f64) =
  let f v = f64.sum (map2 (*) (hist (*) 1 2 (map (% 2) (iota n)) v) (scatter [1, v[1]] [0] [v[0] * v[3]]))
  in agrees (gradient f) xs

entry over_forward [n] (xs: [n]f64) = agrees (\v -> jvp (\u -> map (* f64.sum u) (map f64.exp u)) v v) xs

-- ==
-- entry: third_order
-- input { 2.0 } output { 48.0 }
entry third_order (x: f64) = vjp (\x -> jvp (\x -> vjp (\x -> x * x * x * x) x 1) x 1) x 1

-- The inner derivative does not see the outer one's perturbation of `x`.
-- ==
-- entry: perturbations
-- input { 3.0 } output { 1.0 1.0 }
entry perturbations (x: f64) =
  (jvp (\x -> x * jvp (\y -> x + y) x 1) x 1, vjp (\x -> x * vjp (\y -> x + y) x 1) x 1)
