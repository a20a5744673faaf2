/* Gathers that read more than their cells, but only within an aligned word or cache line that holds one of them,
   which therefore cannot fault. */

#define RD_GATHER_SMALL(n, shift)                                                     \
  RD_INLINE vi32 rd_gather##n(const void *cells, vi32 offsets, m32 mask) {            \
    vi32 places = offsets + (i32)((u64)cells % 4 / (n / 8));                          \
    vu32 words = (vu32)rd_gather32((const void *)((u64)cells & -4), places >> shift, mask); \
    return (vi32)(words >> ((vu32)places * n & 31) & ((1 << n) - 1));                 \
  }
RD_GATHER_SMALL(8, 2)
RD_GATHER_SMALL(16, 1)

#if RD_LANES == 16
RD_BINARY(rd_lanes_of, vi32, "vpermd")

/* Where every cell lies in the cache line of the first active lane or in that of the last, two loads and a
   permutation replace the gather. */
#define RD_GATHER_CLOSE(n, lanes, size, widened)                                              \
  RD_INLINE vi##n rd_gather_close##n(const void *cells, vi32 offsets, m##n mask) {            \
    if (!mask) return (vi##n){0};                                                             \
    vi32 places = offsets + (i32)((u64)cells % 64 / (n / 8)), lines = places & -lanes;        \
    vi32 first = rd_lanes_of(rd_splat32(vi32, __builtin_ctz(mask)), lines);                   \
    vi32 last = rd_lanes_of(rd_splat32(vi32, 31 - __builtin_clz(mask)), lines);               \
    m32 is_later = rd_ne(vi32, lines, first);                                                 \
    if (mask & is_later & rd_ne(vi32, lines, last)) return rd_gather##n(cells, offsets, mask); \
    const i##n *aligned = (const i##n *)((u64)cells & -64);                                   \
    vi##n picked = widened(rd_select32(is_later, places | lanes, places & ~lanes)), low;      \
    __asm__ volatile("vmovdqa64 (%2), %1\nvpermi2" size " (%3), %1, %0"                       \
                     : "+v"(picked), "=&v"(low)                                               \
                     : "r"(aligned + first[0]), "r"(aligned + last[0])                        \
                     : "memory");                                                             \
    return picked;                                                                            \
  }
RD_GATHER_CLOSE(32, 16, "d", )
RD_GATHER_CLOSE(64, 8, "q", rd_widen_u32)
#endif
