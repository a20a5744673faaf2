-- The prelude's differentiation functions. tests/ad/ tests the derivatives themselves.

def f (x: f64, y: f64) = x * x * y

-- ==
-- entry: forward
-- input { 3.0 2.0 } output { 12.0 18.0 9.0 }
entry forward x y = let (value, slope) = jvp2 f (x, y) (0, 1) in (jvp f (x, y) (1, 0), value, slope)

-- ==
-- entry: reverse
-- input { 3.0 2.0 } output { 12.0 18.0 18.0 }
entry reverse x y = let (value, (_, dy)) = vjp2 f (x, y) 2 in ((vjp f (x, y) 1).0, value, dy)

-- ==
-- entry: batched
-- input { [1.0, 2.0] } output { [[2.0, 0.0], [0.0, 4.0]] [[2.0, 4.0]] [1.0, 4.0] [1.0, 4.0] }
entry batched (xs: [2]f64) =
  let squares = map (\x -> x * x)
  in (jmp squares xs [[1, 0], [0, 1]], mjp squares xs [[1, 1]], (jmp2 squares xs [xs]).0, (mjp2 squares xs [xs]).0)

-- ==
-- entry: custom
-- input { 3.0 } output { 9.0 6.0 109.0 1003.0 }
entry custom (x: f64) =
  let square = with_vjp (\x -> x * x) (\result adjoint -> result + 100 * adjoint)
  let taped = with_vjp_tape (\x -> ([x, 1000], x * x)) (\(tape, adjoint) -> f64.sum tape * adjoint)
  in (square x, jvp square x 1, vjp square x 1, vjp taped x 1)
