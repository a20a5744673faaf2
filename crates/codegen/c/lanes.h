/* The types of one vector register of RD_LANES 32-bit lanes.

   Each target's header builds the same primitives on them. A conversion between 32-bit and 64-bit
   lanes reads or writes the low half of the 32-bit register. */

#define RD_VECTOR(T)                                                  \
  typedef T v##T __attribute__((vector_size(4 * RD_LANES)));          \
  typedef T v##T##_cells __attribute__((vector_size(4 * RD_LANES), aligned(1), may_alias));
RD_VECTOR(i8)
RD_VECTOR(u8)
RD_VECTOR(i16)
RD_VECTOR(u16)
RD_VECTOR(i32)
RD_VECTOR(u32)
RD_VECTOR(f32)
RD_VECTOR(i64)
RD_VECTOR(u64)
RD_VECTOR(f64)

/* RD_EACHn(f, x) is the list f(0, x), f(1, x) and so on, over the n-bit lanes. */
#define RD_TWO(f, x, k) f(k, x), f((k + 1), x)
#define RD_FOUR(f, x, k) RD_TWO(f, x, k), RD_TWO(f, x, (k + 2))
#define RD_EIGHT(f, x, k) RD_FOUR(f, x, k), RD_FOUR(f, x, (k + 4))
#if RD_LANES == 4
#define RD_EACH32(f, x) RD_FOUR(f, x, 0)
#define RD_EACH64(f, x) RD_TWO(f, x, 0)
#elif RD_LANES == 8
#define RD_EACH32(f, x) RD_EIGHT(f, x, 0)
#define RD_EACH64(f, x) RD_FOUR(f, x, 0)
#else
#define RD_EACH32(f, x) RD_EIGHT(f, x, 0), RD_EIGHT(f, x, 8)
#define RD_EACH64(f, x) RD_EIGHT(f, x, 0)
#endif

#define RD_SAME(k, x) x
#define RD_COUNT_FROM(k, x) (x + k)
#define rd_splat32(V, x) ((V){RD_EACH32(RD_SAME, x)})
#define rd_splat64(V, x) ((V){RD_EACH64(RD_SAME, x)})
#define rd_iota32(first) ((vu32){RD_EACH32(RD_COUNT_FROM, first)})
#define rd_iota64(first) ((vu64){RD_EACH64(RD_COUNT_FROM, first)})

/* Picks 32-bit lanes from two registers laid end to end, by constant indices. */
#define rd_shuffle(a, b, ...) rd_pick(vi32, (vi32)(a), (vi32)(b), __VA_ARGS__)
#define rd_permute(V, v, ...) rd_pick(V, v, v, __VA_ARGS__)
