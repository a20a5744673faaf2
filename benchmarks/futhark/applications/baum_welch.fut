-- Fits a hidden Markov model to many sequences by the Baum-Welch algorithm, with scaled messages.

type hmm [s] [k] = {initial: [s]f64, transition: [s][s]f64, emission: [s][k]f64}

def normalise [n] (xs: [n]f64) : [n]f64 =
  let total = f64.sum xs
  in map (/ total) xs

def dot [n] (xs: [n]f64) (ys: [n]f64) = f64.sum (map2 (*) xs ys)

def column_sums [n] [m] (rows: [n][m]f64) : [m]f64 = map f64.sum (transpose rows)

def next (state: u32) : u32 = state * 1664525 + 1013904223

-- A regime lasts about ten steps, and favours the symbols near its own.
def observe (k: i64) (t: i64) (seed: i64) : [t]i64 =
  let (symbols, _, _) =
    loop (symbols, regime, rng) = (replicate t 0, seed % k, next (u32.i64 seed * 2654435761))
    for i < t do
      let (a, b) = (next rng, next (next rng))
      let regime = if (a >> 16) % 10 == 0 then i64.u32 (a >> 8) % k else regime
      in (symbols with [i] = (regime + i64.u32 (b >> 16) % 3) % k, regime, b)
  in symbols

def forward [s] [k] [t] (m: hmm [s] [k]) (symbols: [t]i64) : ([t][s]f64, [t]f64) =
  let (alphas, scales, _) =
    loop (alphas, scales, prior) = (replicate t (replicate s 0), replicate t 0, m.initial)
    for i < t do
      let joint = map2 (*) prior m.emission[:, symbols[i]]
      let scale = f64.sum joint
      let alpha = map (/ scale) joint
      in (alphas with [i] = alpha, scales with [i] = scale, map (dot alpha) (transpose m.transition))
  in (alphas, scales)

def backward [s] [k] [t] (m: hmm [s] [k]) (symbols: [t]i64) (scales: [t]f64) : [t][s]f64 =
  loop betas = replicate t (replicate s 1)
  for i in t - 1..>0 do
    let weighted = map2 (\beta e -> beta * e / scales[i]) betas[i] m.emission[:, symbols[i]]
    in betas with [i - 1] = map (dot weighted) m.transition

-- One sequence's log-likelihood and expected counts.
def expect [s] [k] [t] (m: hmm [s] [k]) (symbols: [t]i64) : (f64, hmm [s] [k]) =
  let (alphas, scales) = forward m symbols
  let betas = backward m symbols scales
  let gammas = map2 (map2 (*)) alphas betas
  let arrivals = tabulate_2d s (t - 1) (\j i -> m.emission[j, symbols[i + 1]] * betas[i + 1, j] / scales[i + 1])
  let transition =
    map2 (\from row -> map2 (\to p -> p * dot (init from) to) arrivals row) (transpose alphas) m.transition
  let emission = map (hist (+) 0 k symbols) (transpose gammas)
  in (f64.sum (map f64.log scales), {initial = gammas[0], transition, emission})

def maximise [n] [s] [k] (counts: [n](hmm [s] [k])) : hmm [s] [k] =
  let pooled [c] (tables: [n][s][c]f64) = map (column_sums >-> normalise) (transpose tables)
  in {initial = normalise (column_sums (map (.initial) counts)),
      transition = pooled (map (.transition) counts),
      emission = pooled (map (.emission) counts)}

-- The log-likelihood before each round, and the fitted tables.
def main (s: i64) (k: i64) (sequences: i64) (t: i64) (rounds: i64) =
  let data = tabulate sequences (observe k t)
  let guess : hmm [s] [k] =
    {initial = normalise (replicate s 1),
     transition = map normalise (tabulate_2d s s (\i j -> if i == j then 4 else 1)),
     emission = map normalise (tabulate_2d s k (\i j -> if j * s / k == i then 3 else 1))}
  let (fitted, history) =
    loop (m, history) = (guess, [])
    for _round < rounds do
      let (likelihoods, counts) = unzip (map (expect m) data)
      in (maximise counts, history ++ [f64.sum likelihoods])
  in (history, fitted.transition, fitted.emission)
