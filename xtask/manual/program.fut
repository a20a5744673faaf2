def main (xs: []f32) = map (* 2) xs
