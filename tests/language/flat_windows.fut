-- The intrinsics that see a flat array through an offset and strides.

-- ==
-- entry: read_2d
-- input { [0, 1, 2, 3, 4, 5] 1i64 3i64 } output { [[1, 2], [4, 5]] }
-- input { [0, 1, 2, 3, 4, 5] 4i64 -4i64 } output { [[4, 5], [0, 1]] }
-- input { [0, 1, 2, 3, 4, 5] 2i64 3i64 }
-- error: out of bounds
-- input { [0, 1, 2, 3, 4, 5] 2i64 -3i64 }
-- error: out of bounds
-- input { [0, 1, 2] 1i64 -9223372036854775808i64 }
-- error: out of bounds
entry read_2d (xs: []i32) (offset: i64) (stride: i64) = intrinsics.flat_index_2d xs offset 2 stride 2 1

-- ==
-- entry: read_deeper
-- input { [0, 1, 2, 3] } output { [[[0, 2]], [[1, 3]]] [[[[3]], [[3]]]] }
entry read_deeper (xs: []i32) =
  (intrinsics.flat_index_3d xs 0 2 1 1 0 2 2, intrinsics.flat_index_4d xs 3 1 1 2 0 1 1 1 1)

-- ==
-- entry: write
-- input { [0, 0, 0, 0, 0, 0] } output { [5, 1, 3, 2, 4, 6] }
-- input { [0, 0, 0, 0] }
-- error: out of bounds
entry write (xs: *[]i32) =
  let xs = intrinsics.flat_update_2d xs 1 2 1 [[1, 3], [2, 4]]
  let xs = intrinsics.flat_update_3d xs 0 1 1 1 [[[5]]]
  in intrinsics.flat_update_4d xs 5 1 1 1 1 [[[[6]]]]
