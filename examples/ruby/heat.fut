-- Heat spreading through a plate whose edges are insulated.

def step [h][w] (rate: f32) (plate: [h][w]f32) : [h][w]f32 =
  let at i j = plate[i64.max 0 (i64.min (h - 1) i), i64.max 0 (i64.min (w - 1) j)]
  in tabulate_2d h w (\i j ->
    plate[i, j] + rate * (at (i - 1) j + at (i + 1) j + at i (j - 1) + at i (j + 1) - 4 * plate[i, j]))

-- ==
-- entry: diffuse
-- input { [[0f32, 4, 0]] 0.25f32 1i64 }
-- output { [[1f32, 2, 1]] }
entry diffuse (plate: [][]f32) (rate: f32) (steps: i64) =
  loop plate for _i < steps do step rate plate
