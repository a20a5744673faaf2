-- Calls, recursion and custom adjoints.

import "lib/check"

#[noinline]
def norm (xs: []f64) = f64.sqrt (f64.sum (map (\x -> x * x) xs))

def power (x: f64) (n: i64) : f64 = if n == 0 then 1 else x * power x (n - 1)

def halves (xs: []f64) (from: i64) (to: i64) : f64 =
  let middle = (from + to) / 2
  in if to - from == 1 then xs[from] else f64.sin (halves xs from middle) * halves xs middle to

def pairwise [n] (xs: [n]f64) = halves xs 0 n

-- ==
-- entry: calls recursion second_order
-- input { [0.5, -1.25, 2.0, 0.75, 1.5] } output { true }

entry calls [n] (xs: [n]f64) = agrees (\v -> tabulate n (\i -> norm v[:i + 1] * norm xs)) xs

entry recursion [n] (xs: [n]f64) = agrees (\v -> [power v[0] n, pairwise v]) xs

entry second_order [n] (xs: [n]f64) = agrees (\v -> vjp pairwise v 1) xs

-- Rounds on the way forward, and lets the adjoint through unchanged.
def straight_through = with_vjp f64.round (\_ adjoint -> adjoint)

-- ==
-- entry: custom
-- input { [1.25, 2.75] } output { 10.0 0.0 [2.0, 6.0] }
entry custom (xs: []f64) =
  let f v = f64.sum (map (\x -> straight_through x ** 2) v)
  in (f xs, jvp f xs xs, vjp f xs 1)

-- The adjoint is twice the true one, to show that it is used.
-- ==
-- entry: taped_in_a_loop
-- input { 3.0 2i64 } output { 432.0 }
entry taped_in_a_loop (x: f64) (n: i64) =
  let square = with_vjp_tape (\x -> (4 * x, x * x)) (\(slope, adjoint) -> slope * adjoint)
  in vjp (\x -> loop x for _i < n do square x) x 1

-- What the function reads from outside is differentiated as usual.
-- ==
-- entry: free_variable
-- input { 3.0 5.0 } output { 100.0 3.0 }
entry free_variable (x: f64) (y: f64) = vjp (\(x, y) -> with_vjp (* y) (\_ adjoint -> 100 * adjoint) x) (x, y) 1
