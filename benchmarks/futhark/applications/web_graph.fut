-- PageRank and breadth-first distances on a recursive-matrix random graph.

type edge = {from: i32, to: i32}

def mix (x: u64) : u64 =
  let x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9
  let x = (x ^ (x >> 27)) * 0x94d049bb133111eb
  in x ^ (x >> 31)

-- Each level chooses a quadrant of the adjacency matrix with three random bits.
def random_edge (scale: i32) (i: i64) : edge =
  let (from, to, _) =
    loop (from, to, bits) = (0, 0, mix (u64.i64 i + 1))
    for _level < scale do
      let (down, right) =
        match bits & 7
        case 0 -> (1, 1)
        case 1 -> (1, 0)
        case 2 -> (1, 0)
        case 3 -> (0, 1)
        case _ -> (0, 0)
      in (2 * from + down, 2 * to + right, bits >> 3)
  in {from, to}

def pagerank [m] (n: i64) (edges: [m]edge) (rounds: i32) : [n]f64 =
  let damping = 0.85
  let degree = hist (+) 0 n (map (\e -> i64.i32 e.from) edges) (replicate m 1i32)
  let targets = map (\e -> i64.i32 e.to) edges
  in loop rank = replicate n (1 / f64.i64 n)
     for _round < rounds do
       let share = map2 (\r d -> if d == 0 then 0 else r / f64.i32 d) rank degree
       let dangling = f64.sum (map2 (\r d -> if d == 0 then r else 0) rank degree)
       let received = hist (+) 0 n targets (map (\e -> share[e.from]) edges)
       in map (\r -> (1 - damping + damping * dangling) / f64.i64 n + damping * r) received

-- The edges into visited vertices are dropped as the search goes.
def distances (n: i64) (edges: []edge) (source: i64) : [n]i32 =
  let (distance, _, _, _) =
    loop (distance, edges, level, go) = (replicate n (-1) with [source] = 0, edges, 0, true)
    while go do
      let reached = map (\e -> i64.i32 e.to) (filter (\e -> distance[e.from] == level) edges)
      let fresh = filter (\v -> distance[v] < 0) reached
      let distance = scatter distance fresh (map (const (level + 1)) fresh)
      in (distance, filter (\e -> distance[e.to] < 0) edges, level + 1, length fresh > 0)
  in distance

-- The ranks, scaled to a mean of one, and how many vertices lie at each distance from the first.
def main (scale: i32) (edges_per_vertex: i64) (rounds: i32) =
  let n = 1 << i64.i32 scale
  let edges = filter (\e -> e.from != e.to) (tabulate (n * edges_per_vertex) (random_edge scale))
  let levels = hist (+) 0 16 (map i64.i32 (distances n edges 0)) (replicate n 1i32)
  in (map (* f64.i64 n) (pagerank n edges rounds), levels)
