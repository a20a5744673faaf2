-- Records and tuples: fields, patterns and updates.

type particle = {position: {x: i32, y: i32}, mass: i32}

def particle (x: i32) (y: i32) : particle = {mass = 10, position = {y, x}}

-- ==
-- entry: fields
-- input { 1 2 } output { 1 2 10 }
entry fields x y = let p = particle x y in (p.position.x, p.position.y, p.mass)

-- ==
-- entry: patterns
-- input { 1 2 } output { 21 }
entry patterns x y = let {position = {x, y = twice}, mass = _} = particle x y in x + 10 * twice

-- ==
-- entry: updates
-- input { 1 2 } output { 1 7 11 }
entry updates x y =
  let p = particle x y with position.y = 7
  let p.mass = p.mass + 1
  in (p.position.x, p.position.y, p.mass)

-- ==
-- entry: tuples_are_records
-- input { 3 } output { 4 3 }
entry tuples_are_records (x: i32) : (i32, i32) = {1 = x, 0 = x + 1}

-- ==
-- entry: long_tuple
-- input { 0 } output { 2 10 11 }
entry long_tuple (x: i32) = let t = (x, x, x + 2, x, x, x, x, x, x, x, x + 10, x + 11) in (t.2, t.10, t.11)

-- ==
-- entry: in_arrays
-- input { [1, 2] [3, 4] } output { [3, 4] [10, 10] }
entry in_arrays xs ys = let ps = map2 particle xs ys in (map (.position.y) ps, map (.mass) ps)

-- ==
-- entry: units
-- input { 3i64 } output { 3i64 6i64 2i64 }
entry units (n: i64) =
  let grid = replicate n (replicate 2 ())
  in (length grid, length (flatten grid), length (filter (\(i, {}) -> i > 0) (zip (iota n) (replicate n {}))))
