-- The derivatives of scalar operations.

import "lib/check"

-- ==
-- entry: arithmetic powers angles hyperbolas special
-- input { [0.3, 1.7] } output { true }
-- input { [0.85, 2.4] } output { true }

entry arithmetic =
  agrees (\(v: [2]f64) ->
            let (x, y) = (v[0], v[1])
            in [x * y - x / y, y % x, -y % x, f64.abs (x - y), f64.min x y, f64.max x y, f64.fma x y x,
                f64.copysign x (-y), f64.floor y, f64.ldexp x 3])

entry powers =
  agrees (\(v: [2]f64) ->
            let (x, y) = (v[0], v[1])
            in [f64.sqrt x, f64.cbrt x, x ** y, x ** 3, 2 ** y, f64.hypot x y, f64.exp x, f64.log x, f64.log2 x,
                f64.log10 x, f64.log1p x])

entry angles =
  agrees (\(v: [2]f64) ->
            let (x, y) = (v[0], v[1])
            in [f64.sin x, f64.cos x, f64.tan x, f64.sinpi x, f64.cospi x, f64.tanpi x, f64.asin x, f64.acos x,
                f64.atan x, f64.atan2 x y])

entry hyperbolas =
  agrees (\(v: [2]f64) -> [f64.sinh v[0], f64.cosh v[0], f64.tanh v[0], f64.asinh v[0], f64.acosh v[1], f64.atanh v[0]])

entry special =
  agrees (\(v: [2]f64) -> [f64.erf v[0], f64.erfc v[0], f64.gamma v[1], f64.lgamma v[0], f64.lgamma (-v[1])])

-- The derivative of ln Γ at 1 is minus Euler's constant.
-- ==
-- entry: digamma
-- input { 1.0 } output { true }
entry digamma x = close 1e-14 (vjp f64.lgamma x 1) (-0.5772156649015329)

-- ==
-- entry: power_at_zero
-- input { 0.0 0.0 } output { 0.0 0.0 }
-- input { 0.0 1.0 } output { 1.0 0.0 }
-- input { 0.0 2.0 } output { 0.0 0.0 }
entry power_at_zero (x: f64) y = vjp (\(x, y) -> x ** y) (x, y) 1

-- The arm that is not taken leaves no NaN.
-- ==
-- entry: guarded_root
-- input { [-1.0, 0.0, 4.0] } output { [0.0, 0.0, 0.25] }
entry guarded_root (xs: []f64) = vjp (map (\x -> if x > 0 then f64.sqrt x else 0) >-> f64.sum) xs 1

-- ==
-- entry: first_wins_ties
-- input { 2.0 } output { 1.0 0.0 }
entry first_wins_ties (x: f64) = vjp (\(a, b) -> f64.max a b) (x, x) 1

-- ==
-- entry: other_types
-- input { 3 2f32 } output { 31 31 0 false 4f32 }
entry other_types (n: i32) (x: f32) =
  let cubic n = n * n * n + (n << 2)
  in (jvp cubic n 1, vjp cubic n 1, jvp (& 5) n 1, jvp (< 4) n 1, vjp (\x -> f64.f32 x ** 2) x 1)
