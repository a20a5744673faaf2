-- ==
-- input { [1f32, 2] } output { [1f32, 3] }
def main (xs: []f32) = scan (+) 0 xs

entry histogram (n: i64) (xs: []i64) = {counts = hist (+) 0 n xs (map (const 1i32) xs), total = length xs}
