-- The intrinsics through which one iteration writes to many places.

type~ acc 't = intrinsics.acc t

def write_evens [k] (out: *acc ([k]i64)) (n: i64) : acc ([k]i64) =
  loop out for i < n do if i % 2 == 0 then intrinsics.acc_write out i n else out

-- ==
-- entry: combining
-- input { [1i64, 3i64, 9i64] } output { [13i64, 0i64, 12i64, 0i64] }
entry combining (ns: []i64) = intrinsics.hist_stream (replicate 4 0) (+) 0 write_evens ns

-- ==
-- entry: replacing
-- input { [0i64, 2i64] } output { [0i64, 0i64, 2i64, 2i64, -1i64] }
entry replacing (is: []i64) =
  let write_two (out: *acc ([5]i64)) (i: i64) = intrinsics.acc_write (intrinsics.acc_write out i i) (i + 1) i
  in intrinsics.scatter_stream (replicate 5 (-1)) write_two is
