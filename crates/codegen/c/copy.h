/* Copies between arrays with any strides. */

/* One axis of a copy, with strides in cells. */
typedef struct {
  i64 extent, to, from;
} rd_axis;

typedef u32 rd_quad __attribute__((vector_size(16), aligned(1), may_alias));

#if defined(__clang__)
#define rd_pick(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define rd_pick(a, b, ...) __builtin_shuffle(a, b, (rd_quad){__VA_ARGS__})
#endif

/* Transposes a square that is one rd_quad wide. */
RD_INLINE void rd_square32(u32 *to, i64 to_stride, const u32 *from, i64 from_stride) {
  rd_quad a = *(rd_quad *)from, b = *(rd_quad *)(from + from_stride);
  rd_quad c = *(rd_quad *)(from + 2 * from_stride), d = *(rd_quad *)(from + 3 * from_stride);
  rd_quad ab_low = rd_pick(a, b, 0, 4, 1, 5), ab_high = rd_pick(a, b, 2, 6, 3, 7);
  rd_quad cd_low = rd_pick(c, d, 0, 4, 1, 5), cd_high = rd_pick(c, d, 2, 6, 3, 7);
  *(rd_quad *)to = rd_pick(ab_low, cd_low, 0, 1, 4, 5);
  *(rd_quad *)(to + to_stride) = rd_pick(ab_low, cd_low, 2, 3, 6, 7);
  *(rd_quad *)(to + 2 * to_stride) = rd_pick(ab_high, cd_high, 0, 1, 4, 5);
  *(rd_quad *)(to + 3 * to_stride) = rd_pick(ab_high, cd_high, 2, 3, 6, 7);
}

RD_INLINE void rd_square64(u64 *to, i64 to_stride, const u64 *from, i64 from_stride) {
  rd_quad a = *(rd_quad *)from, b = *(rd_quad *)(from + from_stride);
  *(rd_quad *)to = rd_pick(a, b, 0, 1, 4, 5);
  *(rd_quad *)(to + to_stride) = rd_pick(a, b, 2, 3, 6, 7);
}

#define rd_single(to, to_stride, from, from_stride) (*(to) = *(from))

/* The last two axes go in tiles of a cache line each way, and a transpose in squares of `side`
   cells, the last of which overlaps its neighbour. */
#define RD_COPY(name, T, square, side)                                                                  \
  RD_OUTLINE void name(void *target, const void *source, i32 rank, const rd_axis *axes) {               \
    typedef T __attribute__((may_alias)) cell;                                                          \
    const i64 line = 64 / sizeof(cell);                                                                 \
    cell *to = target;                                                                                  \
    const cell *from = source;                                                                          \
    for (i32 axis = 0; axis < rank; axis++)                                                             \
      if (!axes[axis].extent) return;                                                                   \
    if (rank > 2) {                                                                                     \
      for (i64 i = 0; i < axes->extent; i++)                                                            \
        name(to + i * axes->to, from + i * axes->from, rank - 1, axes + 1);                             \
      return;                                                                                           \
    }                                                                                                   \
    rd_axis rows = axes[axes[0].to == 1 && axes[1].to != 1], columns = axes[axes[0].to != 1 || axes[1].to == 1]; \
    if (columns.to == 1 && columns.from == 1) {                                                         \
      for (i64 i = 0; i < rows.extent; i++)                                                             \
        __builtin_memcpy(to + i * rows.to, from + i * rows.from, columns.extent * sizeof(cell));        \
    } else if (columns.to == 1 && rows.from == 1 && rows.extent >= side && columns.extent >= side) {    \
      for (i64 top = 0; top < rows.extent; top += line)                                                 \
        for (i64 left = 0; left < columns.extent; left += side)                                         \
          for (i64 row = top, j = rd_min(left, columns.extent - side); row < rd_min(top + line, rows.extent); row += side) { \
            i64 i = rd_min(row, rows.extent - side);                                                    \
            square(to + i * rows.to + j, rows.to, from + i + j * columns.from, columns.from);           \
          }                                                                                             \
    } else {                                                                                            \
      for (i64 i = 0; i < rows.extent; i++)                                                             \
        for (i64 j = 0; j < columns.extent; j++)                                                        \
          to[i * rows.to + j * columns.to] = from[i * rows.from + j * columns.from];                    \
    }                                                                                                   \
  }
RD_COPY(rd_copy8, u8, rd_single, 1)
RD_COPY(rd_copy16, u16, rd_single, 1)
RD_COPY(rd_copy32, u32, rd_square32, 4)
RD_COPY(rd_copy64, u64, rd_square64, 2)

/* Starts to load what the next iterations will copy, while these compute. */
RD_INLINE void rd_prefetch(const void *cells, i64 bytes) {
  for (i64 at = 0; at < rd_min(bytes, 4096); at += 64) __builtin_prefetch((const char *)cells + at);
}
