-- Prices path-dependent options by Monte Carlo under a local volatility, with their sensitivities by reverse mode.

type market = {spot: f64, rate: f64, vol: f64, skew: f64}

type contract = #european f64 | #asian f64 | #lookback | #spread f64 f64

type path = {final: f64, average: f64, lowest: f64}

def splitmix (x: u64) : u64 =
  let x = x * 0x9e3779b97f4a7c15
  let x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9
  let x = (x ^ (x >> 27)) * 0x94d049bb133111eb
  in x ^ (x >> 31)

def gaussian (counter: i64) : f64 =
  let bits = splitmix (u64.i64 counter + 1)
  let uniform (word: u64) = (f64.u64 word + 0.5) / 4294967296
  in f64.sqrt (-2 * f64.log (uniform (bits >> 32))) * f64.cos (2 * f64.pi * uniform (bits & 0xffffffff))

def simulate [steps] (m: market) (noise: [steps]f64) : path =
  let dt = 1 / f64.i64 steps
  let (final, total, lowest) =
    loop (s, total, lowest) = (m.spot, 0, m.spot)
    for i < steps do
      let sigma = m.vol + m.skew * (100 - s) / (100 + s)
      let s = s * f64.exp ((m.rate - sigma * sigma / 2) * dt + sigma * f64.sqrt dt * noise[i])
      in (s, total + s, f64.min lowest s)
  in {final, average = total * dt, lowest}

def payoff (c: contract) (p: path) : f64 =
  match c
  case #european strike -> f64.max 0 (p.final - strike)
  case #asian strike -> f64.max 0 (p.average - strike)
  case #lookback -> p.final - p.lowest
  case #spread low high -> f64.min (high - low) (f64.max 0 (p.final - low))

def book : [4]contract = [#european 105, #asian 100, #lookback, #spread 95 115]

def mean [n] (xs: [n]f64) = f64.sum xs / f64.i64 n

-- For each contract: its price, the standard error of that, delta, rho, vega, and the sensitivity to the skew.
def main (paths: i64) (steps: i64) : [4][6]f64 =
  let today = {spot = 100, rate = 0.03, vol = 0.2, skew = 0.1}
  let value (c: contract) =
    let one i =
      let noise = tabulate steps (\t -> gaussian (i * steps + t))
      in vjp2 (\(m: market) -> f64.exp (-m.rate) * payoff c (simulate m noise)) today 1
    let (prices, greeks) = unzip (tabulate paths one)
    let price = mean prices
    let error = f64.sqrt (mean (map (\p -> (p - price) ** 2) prices) / f64.i64 paths)
    let average (f: market -> f64) = mean (map f greeks)
    in [price, error, average (.spot), average (.rate), average (.vol), average (.skew)]
  in map value book
