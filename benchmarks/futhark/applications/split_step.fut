-- A Bose-Einstein condensate in a trap: the Gross-Pitaevskii equation by the split-step Fourier method.

module complex = {
  type t = {re: f64, im: f64}
  def add (a: t) (b: t) : t = {re = a.re + b.re, im = a.im + b.im}
  def sub (a: t) (b: t) : t = {re = a.re - b.re, im = a.im - b.im}
  def mul (a: t) (b: t) : t = {re = a.re * b.re - a.im * b.im, im = a.re * b.im + a.im * b.re}
  def scale (s: f64) (a: t) : t = {re = s * a.re, im = s * a.im}
  def conj (a: t) : t = a with im = -a.im
  def cis (angle: f64) : t = {re = f64.cos angle, im = f64.sin angle}
  def norm (a: t) : f64 = a.re * a.re + a.im * a.im
}

type complex = complex.t

-- Stockham's radix-2 transform. The length is a power of two, and `roots` has the first half of the roots of unity.
def fft [n] (roots: []complex) (xs: [n]complex) : [n]complex =
  let half = n / 2
  in loop xs
     for stage < i64.i32 (i64.ctz n) do
       let span = 1 << stage
       let butterfly j =
         let k = j & (span - 1)
         let (a, b) = (xs[j], complex.mul roots[k * (half >> stage)] xs[j + half])
         let place = 2 * (j - k) + k
         in (place, complex.add a b, place + span, complex.sub a b)
       let (low, sums, high, differences) = unzip4 (tabulate half butterfly)
       in scatter (copy xs) (low ++ high) (sums ++ differences)

def fft2 [n] (roots: []complex) (grid: [n][n]complex) : [n][n]complex =
  grid |> map (fft roots) |> transpose |> map (fft roots) |> transpose

def inverse_fft2 [n] (roots: []complex) (grid: [n][n]complex) : [n][n]complex =
  map (map complex.conj) grid |> fft2 roots |> map (map (complex.conj >-> complex.scale (1 / f64.i64 (n * n))))

def side : f64 = 16

-- The density after some steps, and the number of particles, which the method conserves.
def main (n: i64) (steps: i32) =
  let (dt, coupling, dx) = (0.01, 50, side / f64.i64 n)
  let roots = tabulate (n / 2) (\k -> complex.cis (-2 * f64.pi * f64.i64 k / f64.i64 n))
  let xs = tabulate n (\i -> f64.i64 i * dx - side / 2)
  let ks = tabulate n (\i -> 2 * f64.pi / side * f64.i64 (if i < n / 2 then i else i - n))
  let outer 't (f: f64 -> f64 -> t) (axis: [n]f64) = map (\y -> map (f y) axis) axis
  let trap = outer (\y x -> (x * x + 1.5 * y * y) / 2) xs
  let kinetic = outer (\ky kx -> complex.cis (-dt * (kx * kx + ky * ky) / 2)) ks
  let packet y x = complex.scale (f64.exp (-((x - 1) ** 2 + y * y) / 2) / f64.sqrt f64.pi) (complex.cis y)
  let half_kick v psi = complex.mul psi (complex.cis (-dt / 2 * (v + coupling * complex.norm psi)))
  let step psi =
    map2 (map2 half_kick) trap psi
    |> fft2 roots
    |> map2 (map2 complex.mul) kinetic
    |> inverse_fft2 roots
    |> map2 (map2 half_kick) trap
  let density = map (map complex.norm) (iterate steps step (outer packet xs))
  in (density, dx * dx * f64.sum (flatten density))
