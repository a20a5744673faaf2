/* Errors, buffers and the division of loops into chunks and segments. */

#define rd_min(a, b) ((a) < (b) ? (a) : (b))
#define rd_max(a, b) ((a) > (b) ? (a) : (b))

/* One of two words, in a form that the compiler does not turn into a branch. */
#define rd_choose(truth, a, b) ((u64)(b) ^ (((u64)(a) ^ (u64)(b)) & -(u64)(truth)))

/* The message's `count` values follow as arguments, which compile faster than an array of them. */
RD_OUTLINE __attribute__((cold)) int rd_fail(rd_worker *worker, i32 kind, const char *place, const char *message,
                                             i32 count, ...) {
  i64 values[count + 1];
  __builtin_va_list arguments;
  __builtin_va_start(arguments, count);
  for (i32 k = 0; k < count; k++) values[k] = __builtin_va_arg(arguments, i64);
  __builtin_va_end(arguments);
  worker->runtime->fail(worker, kind, place, message, values);
  return 1;
}

#define rd_poll() \
  if (rd_unlikely(*worker->cancelled)) return rd_fail(worker, RD_CANCELLED, "", "Cancelled.", 0)

#define rd_guard_stack()                                                  \
  if (rd_unlikely((u64)__builtin_frame_address(0) < worker->stack_limit)) \
  return rd_fail(worker, RD_STACK_EXHAUSTED, "", "Recursion is too deep for the stack.", 0)

/* The product of two sizes, where a negative one stands for an overflow. */
RD_INLINE i64 rd_times(i64 a, i64 b) {
  i64 product;
  return rd_unlikely(__builtin_mul_overflow(a, b, &product) || product < 0) ? -1 : product;
}

#define rd_cells(buffer) ((void *)((char *)(buffer) + RD_CELLS))
#define rd_retain(buffer) \
  if (buffer) (buffer)->references++
#define rd_release(buffer) \
  if (buffer && !--(buffer)->references) worker->runtime->free(worker, buffer)
#define rd_is_shared(buffer) rd_unlikely(!(buffer) || (buffer)->references != 1)

/* The length of at most `most` chunks of a loop, as a multiple of `granule`. Its work repays `worthwhile` chunks. */
RD_OUTLINE i64 rd_chunk_length(i64 extent, f64 worthwhile, i64 most, i64 granule) {
  i64 chunks = worthwhile < most ? (i64)worthwhile : most;
  i64 length = (extent - 1) / rd_max(chunks, 1) + 1;
  return length > extent - granule ? extent : (length + granule - 1) / granule * granule;
}

/* A single chunk is a plain call, which leaves the threads to the loops within it. */
RD_INLINE int rd_run(rd_worker *worker, rd_task task, const void *environment, i64 chunks) {
  if (chunks > 1) return worker->runtime->parallel(worker, task, environment, chunks);
  return chunks && task(worker, environment, 0);
}

/* Whether a loop stores a good part of the cache, and touches `times` as much as the cache holds. */
#define rd_outgrows_cache(worker, stored, read, times) \
  (4 * (stored) >= (worker)->cache_bytes && (stored) + (read) >= (times) * (worker)->cache_bytes)
#define rd_fence() __asm__ volatile("sfence" : : : "memory")

/* How many chunks may each have a private copy of the `cells` cells that they accumulate into. */
RD_INLINE i64 rd_affordable_copies(f64 work, f64 cells, i64 most) {
  f64 by_time = work / (16 * cells + 1), by_memory = 2 + 0x1p20 / (cells + 1);
  return (i64)rd_min(rd_min(by_time, by_memory), most);
}

/* Whether `first + slope * i` stays within `limit` of zero for every `i` up to `extent`. */
RD_INLINE int rd_stays_within(i64 first, i64 slope, i64 extent, i64 limit) {
  i64 last = (u64)first + (u64)slope * extent;
  return (extent < (i64)1 << 48) & ((u64)first + limit <= 2 * (u64)limit) & ((u64)last + limit <= 2 * (u64)limit);
}

/* Whether a cell for each of the `lanes`, from `place` on, lies below `extent`. */
#define rd_run_fits(place, lanes, extent) \
  (!(lanes) | (((place) >= 0) & ((place) <= (extent) - __builtin_popcountll(lanes))))

/* The index at which `left + slope * i < right + slack` changes its truth. */
RD_INLINE i64 rd_crossing(i64 left, i64 right, i64 slack, i64 slope) {
  const i64 far = (i64)1 << 61;
  i64 gap = rd_max(-far, rd_min(right, far)) + slack - rd_max(-far, rd_min(left, far));
  return slope > 0 ? -rd_div_i64(-gap, slope) : rd_div_i64(-gap, -slope) + 1;
}

/* Narrows `first..past`, which holds `index`, to one side of a cut. As an unsigned number, the
   distance to a cut on the other side is huge. */
#define rd_cut(index, cut, first, past)                                 \
  first = index - (i64)rd_min((u64)(index - first), (u64)index - cut);  \
  past = index + 1 + (i64)rd_min((u64)(past - index - 1), (u64)cut - index - 1)
