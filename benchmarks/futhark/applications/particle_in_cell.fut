-- Two counter-streaming electron beams in one periodic dimension, by the particle-in-cell method.

type particle = {x: f64, v: f64}

def domain : f64 = 4 * f64.pi

def wrap (x: f64) = x - domain * f64.floor (x / domain)

def mean [n] (xs: [n]f64) = f64.sum xs / f64.i64 n

-- The cell to the left of a position, and the share that the next one gets.
def locate (cells: i64) (x: f64) : (i64, f64) =
  let s = x / domain * f64.i64 cells
  let left = f64.floor s
  in (i64.f64 left % cells, s - left)

def deposit [n] (cells: i64) (ps: [n]particle) : [cells]f64 =
  let (is, shares) = unzip (map (\p -> locate cells p.x) ps)
  let charge = f64.i64 cells / f64.i64 n
  let rho = hist (+) 0 cells is (map (\s -> charge * (1 - s)) shares)
  in reduce_by_index rho (+) 0 (map (\i -> (i + 1) % cells) is) (map (* charge) shares)

-- Gauss's law, against a uniform background of ions.
def field [cells] (rho: [cells]f64) : [cells]f64 =
  let dx = domain / f64.i64 cells
  let edges = scan (+) 0 (map (\r -> (1 - r) * dx) rho)
  let nodes = map2 (\a b -> (a + b) / 2) edges (rotate (-1) edges)
  let offset = mean nodes
  in map (\e -> e - offset) nodes

def push [cells] (dt: f64) (e: [cells]f64) (p: particle) : particle =
  let (i, s) = locate cells p.x
  let v = p.v - dt * ((1 - s) * e[i] + s * e[(i + 1) % cells])
  in {x = wrap (p.x + dt * v), v}

-- A quiet start: positions from the golden ratio, with a ripple.
def load (n: i64) : [n]particle =
  tabulate n (\i ->
    let fraction a = let t = f64.i64 i * a in t - f64.floor t
    let x = domain * fraction 0.6180339887498949
    let thermal = 0.2 * (fraction 0.7548776662466927 - 0.5)
    in {x = wrap (x + 0.05 * f64.sin (x / 2)), v = thermal + (if i % 2 == 0 then 1 else -1)})

-- The field's energy at each step, the last density, and the kinetic energy of the fast particles.
def main (n: i64) (cells: i64) (steps: i64) =
  let (ps, energies) =
    loop (ps, energies) = (load n, replicate steps 0)
    for t < steps do
      let e = field (deposit cells ps)
      in (map (push 0.1 e) ps, energies with [t] = mean (map (\x -> x * x / 2) e))
  let fast = filter (\p -> f64.abs p.v > 1.05) ps
  in (energies, deposit cells ps, f64.sum (map (\p -> p.v * p.v / 2) fast) / f64.i64 n)
