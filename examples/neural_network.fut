-- A neural network with two hidden layers, trained by gradient descent to tell two spirals apart.
--
--     echo 2000 300 | raido run examples/neural_network.fut
--
-- takes 300 steps on 2000 points, and prints the loss before, the loss after and the share of points that
-- are classed rightly. The loss is written for one point at a time, and `vjp` does the rest.
-- ==
-- entry: learns
-- compiled input { 400i64 300i64 } output { true }

type layer [inputs] [outputs] = {weights: [outputs][inputs]f32, biases: [outputs]f32}

type network [features] [hidden] [classes] =
  (layer [features] [hidden], layer [hidden] [hidden], layer [hidden] [classes])

def dot [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)

def affine [n] [m] (layer: layer [n] [m]) (xs: [n]f32) : [m]f32 =
  map2 (\row bias -> dot row xs + bias) layer.weights layer.biases

def scores [n] [h] [c] ((first, second, last): network [n] [h] [c]) (point: [n]f32) : [c]f32 =
  point |> affine first |> map f32.tanh |> affine second |> map f32.tanh |> affine last

def cross_entropy (scores: []f32) (label: i64) =
  let top = f32.maximum scores
  in top + f32.log (f32.sum (map (\score -> f32.exp (score - top)) scores)) - scores[label]

def mean_loss [count] [n] [h] [c] (points: [count][n]f32) (labels: [count]i64) (net: network [n] [h] [c]) =
  f32.sum (map2 (\point label -> cross_entropy (scores net point) label) points labels) / f32.i64 count

def descend [n] [m] (rate: f32) (layer: layer [n] [m]) (slope: layer [n] [m]) : layer [n] [m] =
  let step value slope = value - rate * slope
  in {weights = map2 (map2 step) layer.weights slope.weights, biases = map2 step layer.biases slope.biases}

def train [count] [n] [h] [c] (steps: i64) (points: [count][n]f32) labels (net: network [n] [h] [c]) =
  loop (a, b, c) = net
  for _step < steps do
    let (da, db, dc) = vjp (mean_loss points labels) (a, b, c) 1
    in (descend 0.5 a da, descend 0.5 b db, descend 0.5 c dc)

-- A number in [-1, 1] that looks unrelated to its neighbours.
def noise (seed: i64) =
  let mix (x: u32) = (x ^ (x >> 16)) * 0x45d9f3b
  in f32.u32 (mix (mix (u32.i64 seed)) >> 8) / 8388608 - 1

def random_layer (seed: i64) (n: i64) (m: i64) : layer [n] [m] =
  {weights = tabulate_2d m n (\i j -> noise (seed + 3 * (i * n + j)) * f32.sqrt (6 / f32.i64 n)),
   biases = tabulate m (\i -> noise (seed - 3 * i))}

def spirals (count: i64) : ([count][2]f32, [count]i64) =
  let point i =
    let radius = 0.2 + 1.8 * f32.i64 i / f32.i64 count
    let angle = 3 * radius + f32.pi * f32.i64 (i % 2) + 0.3 * noise i
    in ([radius * f32.cos angle, radius * f32.sin angle], i % 2)
  in unzip (tabulate count point)

entry main (count: i64) (steps: i64) =
  let (points, labels) = spirals count
  let start = (random_layer 1 2 32, random_layer 2 32 32, random_layer 3 32 2)
  let net = train steps points labels start
  let is_right point label = let scores = scores net point in f32.bool (scores[label] > scores[1 - label])
  in (mean_loss points labels start, mean_loss points labels net,
      f32.sum (map2 is_right points labels) / f32.i64 count)

entry learns count steps =
  let (before, after, accuracy) = main count steps
  in after < before / 4 && accuracy > 0.95
