-- Trains a small next-token model with momentum: embeddings, a normalised hidden layer and a softmax.

type model [v] [c] [d] [h] =
  {embedding: [v][d]f32, hidden: [h][c * d]f32, bias: [h]f32, output: [v][h]f32}

def hash (x: i64) : u32 =
  let x = u32.i64 x * 747796405 + 2891336453
  let x = ((x >> ((x >> 28) + 4)) ^ x) * 277803737
  in (x >> 22) ^ x

def random_matrix (seed: i64) (n: i64) (m: i64) : [n][m]f32 =
  let scale = 2 / f32.sqrt (f32.i64 m)
  in tabulate_2d n m (\i j -> scale * (f32.u32 (hash (seed + i * m + j) >> 8) / 16777216 - 0.5))

def dot [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)

def rms_norm [n] (xs: [n]f32) : [n]f32 =
  let scale = 1 / f32.sqrt (dot xs xs / f32.i64 n + 1e-5)
  in map (* scale) xs

def silu (x: f32) = x / (1 + f32.exp (-x))

def cross_entropy [v] (logits: [v]f32) (target: i64) : f32 =
  let top = f32.maximum logits
  in top + f32.log (f32.sum (map (\x -> f32.exp (x - top)) logits)) - logits[target]

def predict [v] [c] [d] [h] (m: model [v] [c] [d] [h]) (context: [c]i64) : [v]f32 =
  let input = flatten (map (\token -> m.embedding[token]) context)
  let features = map2 (\row b -> dot row input + b) m.hidden m.bias |> rms_norm |> map silu
  in map (dot features) m.output

def loss [v] [c] [d] [h] [b] (contexts: [b][c]i64) (targets: [b]i64) (m: model [v] [c] [d] [h]) : f32 =
  f32.sum (map2 (\context target -> cross_entropy (predict m context) target) contexts targets) / f32.i64 b

def combine [v] [c] [d] [h] (f: f32 -> f32 -> f32) (x: model [v] [c] [d] [h]) (y: model [v] [c] [d] [h])
    : model [v] [c] [d] [h] =
  {embedding = map2 (map2 f) x.embedding y.embedding,
   hidden = map2 (map2 f) x.hidden y.hidden,
   bias = map2 f x.bias y.bias,
   output = map2 (map2 f) x.output y.output}

-- The loss at each step, and the trained embeddings. The next token follows from the last.
def main (v: i64) (c: i64) (d: i64) (h: i64) (batch: i64) (steps: i64) =
  let start : model [v] [c] [d] [h] =
    {embedding = random_matrix 1 v d,
     hidden = random_matrix 100000 h (c * d),
     bias = replicate h 0,
     output = random_matrix 200000 v h}
  let (trained, _, losses) =
    loop (m, velocity, losses) = (start, combine (\_ _ -> 0) start start, [])
    for step < steps do
      let contexts = tabulate_2d batch c (\i j -> i64.u32 (hash ((step * batch + i) * c + j)) % v)
      let targets = map (\context -> (5 * last context + 1) % v) contexts
      let (value, gradient) = vjp2 (loss contexts targets) m 1
      let velocity = combine (\old g -> 0.9 * old + g) velocity gradient
      in (combine (\w change -> w - 0.2 * change) m velocity, velocity, losses ++ [value])
  in (losses, trained.embedding)
