/* Reads of a small table whose size is constant: its cells are permuted in registers, 128 bytes at a time. Any
   index is safe, so no mask is needed. */

#define RD_LOOK_UP(n, size)                                                                       \
  RD_INLINE vi##n rd_look_up##n(const void *table, i64 bytes, vi##n places) {                     \
    vi##n result = {0};                                                                           \
    RD_UNROLLED for (i64 start = 0; start < bytes; start += 128) {                                \
      vi##n picked = places, first = rd_splat##n(vi##n, start / (n / 8));                         \
      vi32 low = rd_load_part(table, bytes, start), high = rd_load_part(table, bytes, start + 64); \
      __asm__("vpermi2" size " %2, %1, %0" : "+v"(picked) : "v"(low), RD_ANY(high));              \
      result = start ? rd_select##n(rd_le(vi##n, first, places), picked, result) : picked;        \
    }                                                                                             \
    return result;                                                                                \
  }
RD_LOOK_UP(32, "d")
RD_LOOK_UP(64, "q")

#define RD_LOOK_UP_SMALL(n, shift)                                              \
  RD_INLINE vi32 rd_look_up##n(const void *table, i64 bytes, vi32 places) {     \
    vu32 words = (vu32)rd_look_up32(table, bytes, places >> shift);             \
    return (vi32)(words >> ((vu32)places * n & 31) & ((1 << n) - 1));           \
  }
RD_LOOK_UP_SMALL(8, 2)
RD_LOOK_UP_SMALL(16, 1)
