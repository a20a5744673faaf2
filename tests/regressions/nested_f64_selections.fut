-- Selections on 64-bit lanes, under a mask, compile for processors that cannot compare such integers.
-- ==
-- input { [[1.0, 2.0], [-20.0, 0.0]] } output { [4607182418800017408u64, 13844628204490326016u64] }

def main [n] [k] (rows: [n][k]f64) =
  let first (row: [k]f64) = f64.to_bits (f64.max (if k > 0 then row[0] else 0) (-9) + 0)
  in map (\row -> if f64.maximum row + 0 > 0.5 then first row else first row) rows
