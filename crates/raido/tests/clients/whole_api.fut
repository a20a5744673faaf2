-- Entry points with every kind of type, for `use_whole_api.c` and `test_library.py`.

-- | A place, whose comment has a */ and a ??/
-- # in it.
type point = {x: f32, y: f32}
type~ track = {name: []u8, points: []point}
type shape = #blank | #disc point f16 | #box ([2]i32)
type column [n] = #counts ([n]i32) | #pairs ([2][n]f32)
type awkward = {int: i8, x': bool, xzq: u64}

def table = [2i64, 3, 5]

-- | Fails at the first index that is out of bounds.
#[remark(gather)]
entry pick (xs: []f64) (is: []i64) = map (\i -> xs[i]) is
entry same (xs: []i32) = xs
entry fresh (xs: []i32) : *[]i32 = copy xs
entry twice (xs: []i32) = (xs, (), xs[1:])
entry bump (xs: *[]i32) (i: i64) : *[]i32 = xs with [i] = xs[i] + 1
entry add_to [n] (xs: *[n]i32) (ys: [n]i32) = loop xs for i < n do xs with [i] = xs[i] + ys[n - 1 - i]
entry grid (n: i64) (m: i64) = tabulate_2d n m (\i j -> i * 10 + j)
entry scaled (_: ()) (i: i64) = table[i] * #[param(scale)] 1
entry nothing (_: i32) = ()
entry units (n: i64) = replicate n ()

entry shift (t: track) (by: point) : track = t with points = map (\p -> {x = p.x + by.x, y = p.y + by.y}) t.points

entry area (s: shape) : f32 =
  match s
  case #blank -> 0
  case #disc _ radius -> 3 * f32.f16 radius ** 2
  case #box sides -> f32.i32 (sides[0] * sides[1])
entry areas (ss: [][]shape) = map (map area) ss
entry height [n] (_: column [n]) = n

entry flip' (a: awkward) : awkward = a with x' = !a.x'
entry flipzq (a: awkward) = a.int

def depth (n: i64) : i64 = if n == 0 then 0 else (depth (n - 1) * 3 + n) % 1000
entry recurse (n: i64) = depth n
