-- Canny's edge detector in integers, with thresholds from the histogram of the gradient.

type direction = #horizontal | #rising | #vertical | #falling

type strength = #none | #weak | #strong

def noise (y: i64) (x: i64) : i32 =
  let h = u32.i64 (y * 7919 + x) * 2654435761
  in i32.u32 (((h ^ (h >> 15)) * 2246822519) >> 28)

-- Discs of several contrasts on a ramp.
def scene (h: i64) (w: i64) : [h][w]u8 =
  tabulate_2d h w (\y x ->
    let (dy, dx) = (y % 48 - 24, x % 48 - 24)
    let disc = if dy * dy + dx * dx < 200 then 20 + (y / 48 + x / 48) % 5 * 25 + dx / 2 else 0
    in u8.i32 (i32.i64 (40 + 60 * x / w + disc) + noise y x))

def at [h] [w] 't (image: [h][w]t) (y: i64) (x: i64) : t =
  image[i64.max 0 (i64.min (h - 1) y), i64.max 0 (i64.min (w - 1) x)]

def blur_rows [h] [w] (image: [h][w]u8) : [h][w]u8 =
  let taps = [1, 4, 6, 4, 1]
  in tabulate_2d h w (\y x ->
       u8.i32 ((8 + i32.sum (map2 (\k tap -> tap * i32.u8 (at image y (x + k - 2))) (iota 5) taps)) / 16))

def blur [h] [w] (image: [h][w]u8) : [h][w]u8 = image |> blur_rows |> transpose |> blur_rows |> transpose

def sobel [h] [w] (image: [h][w]u8) : [h][w](i32, direction) =
  tabulate_2d h w (\y x ->
    let p dy dx = i32.u8 (at image (y + dy) (x + dx))
    let gx = p (-1) 1 + 2 * p 0 1 + p 1 1 - p (-1) (-1) - 2 * p 0 (-1) - p 1 (-1)
    let gy = p 1 (-1) + 2 * p 1 0 + p 1 1 - p (-1) (-1) - 2 * p (-1) 0 - p (-1) 1
    let (ax, ay) = (i32.abs gx, i32.abs gy)
    in (ax + ay,
        if 5 * ay < 2 * ax then #horizontal
        else if 5 * ax < 2 * ay then #vertical
        else if (gx > 0) == (gy > 0) then #falling
        else #rising))

def thin [h] [w] (gradient: [h][w](i32, direction)) : [h][w]i32 =
  tabulate_2d h w (\y x ->
    let (size, direction) = gradient[y, x]
    let (dy, dx) =
      match direction
      case #horizontal -> (0, 1)
      case #vertical -> (1, 0)
      case #falling -> (1, 1)
      case #rising -> (-1, 1)
    in if size > (at gradient (y + dy) (x + dx)).0 && size >= (at gradient (y - dy) (x - dx)).0 then size else 0)

def percentile [n] (percent: i64) (sizes: [n]i32) : i32 =
  let below = scan (+) 0 (hist (+) 0 2048 (map i64.i32 sizes) (replicate n 1))
  in i32.sum (map (\count -> i32.bool (100 * count < percent * n)) below)

-- A weak pixel that touches a strong one becomes strong.
def grow [h] [w] (marks: [h][w]strength) : [h][w]strength =
  let around = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]
  in tabulate_2d h w (\y x ->
       if marks[y, x] == #weak && any (\(dy, dx) -> at marks (y + dy) (x + dx) == #strong) around
       then #strong
       else marks[y, x])

def main (h: i64) (w: i64) (rounds: i32) : (i32, [h][w]u8) =
  let gradient = sobel (blur (scene h w))
  let high = percentile 93 (map (.0) (flatten gradient))
  let classify size : strength = if size > high then #strong else if 2 * size > high then #weak else #none
  let marks = iterate rounds grow (map (map classify) (thin gradient))
  in (high, map (map (\(mark: strength) -> if mark == #strong then 255 else 0)) marks)
