/* Copies between arrays with any strides.

   None calls memcpy. A kernel is linked with no C library, so it would get glibc's oldest version of that, which
   moves 16 bytes at a time. */

/* One axis of a copy, with strides in cells. */
typedef struct {
  i64 extent, to, from;
} rd_axis;

/* Picks lanes from two vectors of the integer type V, laid end to end, by constant indices. */
#if defined(__clang__)
#define rd_pick(V, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define rd_pick(V, a, b, ...) __builtin_shuffle(a, b, (V){__VA_ARGS__})
#endif

/* RD_ZIPn(k, side) takes n lanes from each of two vectors in turn, from lane k on. */
#define RD_ZIP1(k, side) k, k + side
#define RD_ZIP2(k, side) RD_ZIP1(k, side), RD_ZIP1(k + 1, side)
#define RD_ZIP4(k, side) RD_ZIP2(k, side), RD_ZIP2(k + 2, side)
#define RD_ZIP8(k, side) RD_ZIP4(k, side), RD_ZIP4(k + 4, side)

/* Transposes a square that is 16 bytes wide. Each round interleaves its upper half with its lower one. */
#define RD_SQUARE(T, side, zip)                                                      \
  RD_INLINE void rd_square_##T(T *to, i64 to_stride, const T *from, i64 from_stride) { \
    typedef T row __attribute__((vector_size(16), aligned(1), may_alias));           \
    row rows[side], old[side];                                                       \
    RD_UNROLLED for (int k = 0; k < side; k++) rows[k] = *(row *)(from + k * from_stride); \
    RD_UNROLLED for (int round = 0; round < __builtin_ctz(side); round++) {          \
      RD_UNROLLED for (int k = 0; k < side; k++) old[k] = rows[k];                   \
      RD_UNROLLED for (int k = 0; k < side / 2; k++) {                               \
        rows[2 * k] = rd_pick(row, old[k], old[k + side / 2], zip(0, side));         \
        rows[2 * k + 1] = rd_pick(row, old[k], old[k + side / 2], zip(side / 2, side)); \
      }                                                                              \
    }                                                                                \
    RD_UNROLLED for (int k = 0; k < side; k++) *(row *)(to + k * to_stride) = rows[k]; \
  }
#define RD_UNROLLED _Pragma("GCC unroll 16")
RD_SQUARE(u8, 16, RD_ZIP8)
RD_SQUARE(u16, 8, RD_ZIP4)
RD_SQUARE(u32, 4, RD_ZIP2)
RD_SQUARE(u64, 2, RD_ZIP1)

/* RD_DOWNn(k) counts n lanes down to lane k. */
#define RD_DOWN2(k) k + 1, k
#define RD_DOWN4(k) RD_DOWN2(k + 2), RD_DOWN2(k)
#define RD_DOWN8(k) RD_DOWN4(k + 4), RD_DOWN4(k)
#define RD_DOWN16(k) RD_DOWN8(k + 8), RD_DOWN8(k)

/* Copies at least `side` cells that run down from `from`. The last 16 bytes overlap their neighbours. */
#define RD_REVERSE(T, side)                                                \
  RD_INLINE void rd_reverse_##T(T *to, const T *from, i64 count) {         \
    typedef T run __attribute__((vector_size(16), aligned(1), may_alias)); \
    for (i64 next = 0; next < count; next += side) {                       \
      i64 at = rd_min(next, count - side);                                 \
      run cells = *(const run *)(from - at - (side - 1));                  \
      *(run *)(to + at) = rd_pick(run, cells, cells, RD_DOWN##side(0));    \
    }                                                                      \
  }
RD_REVERSE(u8, 16)
RD_REVERSE(u16, 8)
RD_REVERSE(u32, 4)
RD_REVERSE(u64, 2)

/* Rows of n to 2n bytes take two moves each, which overlap. */
#define RD_SHORT_ROWS(n)                                                     \
  if (bytes >= n) {                                                          \
    typedef u8 part __attribute__((vector_size(n), aligned(1), may_alias));  \
    for (i64 i = 0; i < rows.extent; i++) {                                  \
      char *target = to + i * rows.to;                                       \
      const char *source = from + i * rows.from;                             \
      *(part *)target = *(const part *)source;                               \
      *(part *)(target + bytes - n) = *(const part *)(source + bytes - n);   \
    }                                                                        \
    return;                                                                  \
  }

/* Copies rows whose cells are contiguous. Here the strides are in bytes. */
RD_OUTLINE void rd_copy_rows(char *to, const char *from, rd_axis rows, i64 bytes) {
  if (bytes > 32) {
    for (i64 i = 0; i < rows.extent; i++) __builtin_memmove(to + i * rows.to, from + i * rows.from, bytes);
    return;
  }
  RD_SHORT_ROWS(16)
  RD_SHORT_ROWS(8)
  RD_SHORT_ROWS(4)
  RD_SHORT_ROWS(2)
  RD_SHORT_ROWS(1)
}

/* The last two axes go in tiles of a cache line each way, and a transpose in squares of `side`
   cells, the last of which overlaps its neighbour. */
#define RD_COPY(name, T)                                                                                \
  RD_OUTLINE void name(void *target, const void *source, i32 rank, const rd_axis *axes) {               \
    typedef T __attribute__((may_alias)) cell;                                                          \
    const i64 line = 64 / sizeof(cell), side = 16 / sizeof(cell);                                       \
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
      const i64 size = sizeof(cell);                                                                    \
      rd_copy_rows(target, source, (rd_axis){rows.extent, rows.to * size, rows.from * size}, columns.extent * size); \
    } else if (columns.to == 1 && columns.from == -1 && columns.extent >= side) {                       \
      for (i64 i = 0; i < rows.extent; i++)                                                             \
        rd_reverse_##T(to + i * rows.to, from + i * rows.from, columns.extent);                         \
    } else if (columns.to == 1 && rows.from == 1 && rows.extent >= side && columns.extent >= side) {    \
      for (i64 top = 0; top < rows.extent; top += line)                                                 \
        for (i64 left = 0; left < columns.extent; left += side)                                         \
          for (i64 row = top, j = rd_min(left, columns.extent - side); row < rd_min(top + line, rows.extent); row += side) { \
            i64 i = rd_min(row, rows.extent - side);                                                    \
            rd_square_##T(to + i * rows.to + j, rows.to, from + i + j * columns.from, columns.from);    \
          }                                                                                             \
    } else {                                                                                            \
      for (i64 i = 0; i < rows.extent; i++)                                                             \
        for (i64 j = 0; j < columns.extent; j++)                                                        \
          to[i * rows.to + j * columns.to] = from[i * rows.from + j * columns.from];                    \
    }                                                                                                   \
  }
RD_COPY(rd_copy8, u8)
RD_COPY(rd_copy16, u16)
RD_COPY(rd_copy32, u32)
RD_COPY(rd_copy64, u64)

/* The bytes of a copy that repay handing them to another thread. */
#define RD_COPY_GRAIN (128 << 10)

/* A copy that is cut along one axis into chunks of `length`. */
typedef struct {
  void (*copy)(void *, const void *, i32, const rd_axis *);
  i64 cell_bytes;
  void *to;
  const void *from;
  i32 rank;
  const rd_axis *axes;
  i64 axis, length;
} rd_copying;

RD_OUTLINE int rd_copy_chunk(rd_worker *worker, const void *environment, i64 chunk) {
  const rd_copying *job = environment;
  rd_axis axes[job->rank], *cut = axes + job->axis;
  __builtin_memmove(axes, job->axes, sizeof axes);
  i64 first = chunk * job->length, bytes = first * job->cell_bytes;
  cut->extent = rd_min(job->length, cut->extent - first);
  job->copy((char *)job->to + bytes * cut->to, (const char *)job->from + bytes * cut->from, job->rank, axes);
  return 0;
}

/* Cuts the first axis that has a tile for each chunk. */
RD_OUTLINE int rd_copy_on_threads(rd_worker *worker, rd_copying *job) {
  i64 bytes = job->cell_bytes;
  for (i32 axis = 0; axis < job->rank; axis++) bytes *= job->axes[axis].extent;
  i64 chunks = rd_max(rd_min(bytes / RD_COPY_GRAIN, 4 * worker->threads), 1);
  while (job->axis + 1 < job->rank && job->axes[job->axis].extent < 16 * chunks) job->axis++;
  i64 extent = job->axes[job->axis].extent;
  job->length = extent / chunks + 1;
  return rd_run(worker, rd_copy_chunk, job, (extent + job->length - 1) / job->length);
}

RD_OUTLINE void rd_copy_bytes(void *to, const void *from, i32 rank, const rd_axis *axes) {
  __builtin_memmove(to, from, axes->extent);
}

/* As memmove. */
RD_INLINE int rd_move(rd_worker *worker, void *to, const void *from, i64 bytes) {
  int overlaps = (u64)to - (u64)from + bytes < 2 * (u64)bytes;
  if (rd_unlikely(bytes >= 2 * RD_COPY_GRAIN && !overlaps))
    return rd_copy_on_threads(worker, &(rd_copying){rd_copy_bytes, 1, to, from, 1, &(rd_axis){bytes, 1, 1}});
  if (bytes) __builtin_memmove(to, from, bytes);
  return 0;
}

/* Trades a reference, if there is one, for a copy of some of its cells. */
RD_OUTLINE rd_buffer *rd_clone(rd_worker *worker, rd_buffer *owner, const void *cells, i64 bytes) {
  rd_buffer *copy = worker->runtime->allocate(worker, bytes);
  if (!copy || rd_move(worker, rd_cells(copy), cells, bytes)) return 0;
  rd_release(owner);
  return copy;
}

/* Starts to load what the next iterations will copy, while these compute. */
RD_INLINE void rd_prefetch(const void *cells, i64 bytes) {
  for (i64 at = 0; at < rd_min(bytes, 4096); at += 64) __builtin_prefetch((const char *)cells + at);
}
