-- Judges derivatives by central differences.

def unit (n: i64) (i: i64) : [n]f64 = tabulate n (\j -> f64.bool (i == j))

def close (tolerance: f64) (x: f64) (y: f64) = f64.abs (x - y) <= tolerance * (1 + f64.abs x)

-- Whether both modes give one Jacobian, and that is the slope of `f`.
def agrees [n] [m] (f: [n]f64 -> [m]f64) (xs: [n]f64) : bool =
  let step = 1e-6
  let moved i = map (\by -> f (map2 (\x u -> x + by * u) xs (unit n i))) [step, -step]
  let slopes = tabulate n (\i -> let ys = moved i in map2 (\up down -> (up - down) / (2 * step)) ys[0] ys[1])
  let forward = tabulate n (\i -> jvp f xs (unit n i))
  let reverse = transpose (tabulate m (\j -> vjp f xs (unit m j)))
  let same tolerance a b = and (map2 (close tolerance) (flatten a) (flatten b))
  in same 1e-6 forward slopes && same 1e-11 forward reverse

-- The same for one direction, with the gradient outside any map.
def gradient_agrees [n] (f: [n]f64 -> f64) (xs: [n]f64) : bool =
  let direction = tabulate n (\i -> f64.cos (f64.i64 (i * i)))
  in close 1e-9 (jvp f xs direction) (f64.sum (map2 (*) (vjp f xs 1) direction))

-- Distinct numbers between 0.5 and 1.5.
def sample (n: i64) : [n]f64 = tabulate n (\i -> 1 + f64.sin (f64.i64 (7 * i + 1)) / 2)
