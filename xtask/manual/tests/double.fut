-- ==
-- input { [1f32, 2] } output { [2f32, 4] }
def main (xs: []f32) = map (* 2) xs
