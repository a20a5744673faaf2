-- Flow past a cylinder in a channel, by the D2Q9 lattice Boltzmann method.

type site = #fluid | #solid | #inlet f32

def cx : [9]i64 = [0, 1, 0, -1, 0, 1, -1, -1, 1]
def cy : [9]i64 = [0, 0, 1, 0, -1, 1, 1, -1, -1]
def opposite : [9]i64 = [0, 3, 4, 1, 2, 7, 8, 5, 6]
def weights : [9]f32 = [4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36]

type moments = {density: f32, ux: f32, uy: f32}

def moments (f: [9]f32) : moments =
  let density = f32.sum f
  let along c = f32.sum (map2 (\fi ci -> fi * f32.i64 ci) f c) / density
  in {density, ux = along cx, uy = along cy}

def equilibrium ({density, ux, uy}: moments) : [9]f32 =
  let usq = ux * ux + uy * uy
  in map3 (\w x y ->
             let cu = 3 * (f32.i64 x * ux + f32.i64 y * uy)
             in w * density * (1 + cu + 0.5 * cu * cu - 1.5 * usq))
          weights cx cy

def collide (omega: f32) (s: site) (f: [9]f32) : [9]f32 =
  match s
  case #solid -> map (\k -> f[k]) opposite
  case #inlet u -> equilibrium {density = 1, ux = u, uy = 0}
  case #fluid -> map2 (\fi feq -> fi + omega * (feq - fi)) f (equilibrium (moments f))

def stream [h] [w] (f: [h][w][9]f32) : [h][w][9]f32 =
  tabulate_3d h w 9 (\y x k -> f[(y - cy[k]) % h, (x - cx[k]) % w, k])

def channel (h: i64) (w: i64) : [h][w]site =
  tabulate_2d h w (\y x ->
    let (dx, dy, r) = (x - w / 4, y - h / 2 - 1, h / 9)
    let across = f32.i64 y / f32.i64 (h - 1)
    in if y == 0 || y == h - 1 || dx * dx + dy * dy < r * r then #solid
       else if x == 0 then #inlet (0.32 * across * (1 - across))
       else #fluid)

-- The speed at each site, and the mass of the whole lattice.
def main (h: i64) (w: i64) (steps: i32) =
  let sites = channel h w
  let start = replicate h (replicate w (equilibrium {density = 1, ux = 0.04, uy = 0}))
  let f = loop f = start for _i < steps do stream (map2 (map2 (collide 1.6)) sites f)
  let flow = map (map moments) f
  let speed (s: site) (m: moments) =
    match s
    case #solid -> 0
    case _ -> f32.hypot m.ux m.uy
  in (map2 (map2 speed) sites flow, f64.sum (map (\m -> f64.f32 m.density) (flatten flow)))
