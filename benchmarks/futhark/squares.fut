-- So little work that its time is that of starting.

def main (xs: []i32) = i32.sum (map (\x -> x * x) xs)
