-- The Mandelbulb, ray-marched with soft shadows and ambient occlusion.
--
--     raido run examples/mandelbulb.fut --image mandelbulb.png
--     echo 1920 1080 | raido run examples/mandelbulb.fut -e render --image large.png
--
-- Every pixel runs nested `while` loops of its own length, full of branches and trigonometry.
-- Raido runs a vector of pixels at a time through them: see `raido explain`.
-- ==
-- entry: render
-- input { 12i64 8i64 } auto output
-- compiled input { 67i64 41i64 } auto output

type vec = {x: f32, y: f32, z: f32}

def vec x y z : vec = {x, y, z}
def add (a: vec) (b: vec) = vec (a.x + b.x) (a.y + b.y) (a.z + b.z)
def mul (a: vec) (b: vec) = vec (a.x * b.x) (a.y * b.y) (a.z * b.z)
def scale s (a: vec) = vec (s * a.x) (s * a.y) (s * a.z)
def dot (a: vec) (b: vec) = a.x * b.x + a.y * b.y + a.z * b.z
def cross (a: vec) (b: vec) = vec (a.y * b.z - a.z * b.y) (a.z * b.x - a.x * b.z) (a.x * b.y - a.y * b.x)
def unit a = scale (1 / f32.sqrt (dot a a)) a
def mix a b t = add (scale (1 - t) a) (scale t b)
def along origin direction t = add origin (scale t direction)
def saturate (x: f32) = f32.max 0 (f32.min 1 x)

-- A lower bound on the distance from `c` to the fractal, and how near the orbit of `c` under
-- z -> z^8 + c comes to the origin, which colours the surface.
def bulb (c: vec) : (f32, f32) =
  let (_, squared, slope, nearest, _) =
    loop (z, squared, slope, nearest, step) = (c, dot c c, 1, dot c c, 0i32)
    while step < 5 && squared < 256 do
      let r = f32.sqrt squared
      let r7 = squared * squared * squared * r
      let polar = 8 * f32.atan2 (f32.sqrt (z.x * z.x + z.z * z.z)) z.y
      let around = 8 * f32.atan2 z.x z.z
      let turned = vec (f32.sin polar * f32.sin around) (f32.cos polar) (f32.sin polar * f32.cos around)
      let z = along c turned (r7 * r)
      in (z, dot z z, 8 * r7 * slope + 1, f32.min nearest (dot z z), step + 1)
  in (0.25 * f32.log squared * f32.sqrt squared / slope, nearest)

def distance p = (bulb p).0

-- Steps along a ray until it is within `blur` of the surface, or passes `far`. Gives how far it
-- came, and the least angle by which it missed.
def march origin direction (near: f32) (far: f32) (blur: f32) : (f32, f32) =
  let (t, miss, _, _) =
    loop (t, miss, gap, step) = (near, 1, 1, 0i32)
    while gap > blur && t < far && step < 160 do
      let gap = distance (along origin direction t)
      in (t + f32.min gap 0.3, f32.min miss (gap / t), gap, step + 1)
  in (t, miss)

-- The slope of the distance, from the corners of a small tetrahedron.
def normal p (blur: f32) =
  let corner d = scale (distance (along p d blur)) d
  in unit (add (add (corner (vec 1 (-1) (-1))) (corner (vec (-1) (-1) 1)))
               (add (corner (vec (-1) 1 (-1))) (corner (vec 1 1 1))))

def sun = unit (vec (-0.65) 0.65 0.35)

def sky (direction: vec) =
  mix (vec 0.03 0.012 0.035) (vec 0.004 0.012 0.035) (saturate (0.9 + 1.2 * direction.y))

def shade p direction blur =
  let n = normal p blur
  let nearest = (bulb p).1
  let paint = mix (vec 0.02 0.2 0.3) (vec 0.95 0.5 0.14) (saturate (2.6 * nearest - 1.6))
  let openness = saturate (distance (along p n 0.04) / 0.03) * saturate (1.3 * nearest * nearest)
  let (_, miss) = march (along p n (4 * blur)) sun 0.01 2 blur
  let sunlight = saturate (dot n sun) * saturate (24 * miss)
  let gloss = saturate (dot n (unit (along sun direction (-1)))) ** 40
  let rim = saturate (1 + dot n direction) ** 3
  let ambient = scale (openness * (0.7 + 0.3 * n.y)) (vec 0.3 0.45 0.8)
  let light = along ambient (vec 2.6 2.2 1.7) sunlight
  in along (along (mul paint light) (vec 1.5 1.3 1) (gloss * sunlight)) (vec 0.2 0.45 0.8) (rim * openness)

-- The light from the point (u, v) of a screen that is two high, where a sample is `size` wide.
def look (u: f32) (v: f32) (size: f32) =
  let eye = vec 1.35 1.3 2.2
  let forward = unit (scale (-1) eye)
  let right = unit (cross forward (vec 0 1 0))
  let direction = unit (along (along (scale 2.2 forward) right u) (cross right forward) v)
  let (t, miss) = march eye direction 1.5 4.2 (0.5 * size)
  in if t < 4.2
     then shade (along eye direction t) direction (0.5 * size)
     else along (sky direction) (vec 0.03 0.07 0.13) (f32.exp (-14 * miss))

def pixel (light: vec) : u32 =
  let channel (c: f32) = u32.f32 (255 * f32.sqrt (saturate (1.2 * c / (1 + 0.6 * c))))
  in channel light.x << 16 | channel light.y << 8 | channel light.z

entry render (width: i64) (height: i64) : [height][width]u32 =
  let size = 1 / f32.i64 height
  in tabulate_2d height width (\row column ->
       let sum =
         loop sum = vec 0 0 0 for sample < 4i64 do
           let u = size * (f32.i64 (2 * column + sample % 2 - width) + 0.5)
           let v = size * (f32.i64 (height - 2 * row - sample / 2) - 0.5)
           in add sum (look u v size)
       in pixel (scale 0.25 sum))

entry main = render 960 720
