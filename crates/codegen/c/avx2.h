/* The vector primitives that are particular to AVX2. */

/* Where every lane loads, single loads are quicker than the gather instruction. Offsets are unpacked in pairs. */
#define RD_LOAD_PAIR(n, broadcast, blend)                                                          \
  RD_INLINE vi32 rd_load_pair##n(const void *cells, i64 offsets) {                                 \
    vi32 first, second;                                                                            \
    __asm__ volatile(broadcast " (%2,%3,%c5), %0\n" broadcast " (%2,%4,%c5), %1\n" blend " %1, %0, %0" \
                     : "=&x"(first), "=x"(second)                                                  \
                     : "r"(cells), "r"((i64)(i32)offsets), "r"(offsets >> 32), "i"(n / 8)          \
                     : "memory");                                                                  \
    return first;                                                                                  \
  }
RD_LOAD_PAIR(32, "vbroadcastss", "vpblendd $0xaa,")
RD_LOAD_PAIR(64, "vbroadcastsd", "vpblendd $0xcc,")
RD_BINARY(rd_blend_quarters, vi32, "vpblendd $0xcc,")
RD_BINARY(rd_blend_halves, vi32, "vpblendd $0xf0,")

RD_INLINE vi32 rd_gather_all32(const void *cells, vi32 offsets) {
  vi64 pairs = (vi64)offsets;
  vi32 low = rd_blend_quarters(rd_load_pair32(cells, pairs[0]), rd_load_pair32(cells, pairs[1]));
  vi32 high = rd_blend_quarters(rd_load_pair32(cells, pairs[2]), rd_load_pair32(cells, pairs[3]));
  return rd_blend_halves(low, high);
}

RD_INLINE vi64 rd_gather_all64(const void *cells, vi32 offsets) {
  vi64 pairs = (vi64)offsets;
  return (vi64)rd_blend_halves(rd_load_pair64(cells, pairs[0]), rd_load_pair64(cells, pairs[1]));
}

#define RD_BY_WIDTH(n, packed, gather)                                                                  \
  RD_INLINE vi##n rd_select##n(m##n mask, vi##n a, vi##n b) {                                           \
    vi##n result;                                                                                       \
    __asm__("vblendv" packed " %3, %2, %1, %0" : "=x"(result) : "x"(b), RD_ANY(a), "x"(mask));          \
    return result;                                                                                      \
  }                                                                                                     \
  RD_INLINE u64 rd_bits##n(m##n mask) {                                                                 \
    u64 bits;                                                                                           \
    __asm__("vmovmsk" packed " %1, %k0" : "=r"(bits) : "x"(mask));                                      \
    return bits;                                                                                        \
  }                                                                                                     \
  RD_INLINE vi##n rd_load_masked##n(const void *cells, m##n mask) {                                     \
    vi##n result;                                                                                       \
    __asm__("vmaskmov" packed " %1, %2, %0" : "=x"(result) : "m"(*(const vi##n##_cells *)cells), "x"(mask)); \
    return result;                                                                                      \
  }                                                                                                     \
  /* A masked store is slow on some processors even when the mask is full or empty. */                           \
  RD_INLINE void rd_store_masked##n(void *cells, m##n mask, vi##n v) {                                  \
    u64 bits = rd_bits##n(mask);                                                                        \
    if (bits == (1 << 256 / n) - 1) *(vi##n##_cells *)cells = v;                                        \
    else if (bits)                                                                                      \
      __asm__("vmaskmov" packed " %2, %1, %0" : "+m"(*(vi##n##_cells *)cells) : "x"(mask), "x"(v));     \
  }                                                                                                     \
  RD_INLINE vi##n rd_gather##n(const void *cells, vi32 offsets, m##n mask) {                            \
    if (rd_bits##n(mask) == (1 << 256 / n) - 1) return rd_gather_all##n(cells, offsets);                \
    vi##n result = {0};                                                                                 \
    __asm__ volatile(gather : "+&x"(result), "+&x"(mask) : "r"(cells), "x"(offsets) : "memory");        \
    return result;                                                                                      \
  }
RD_BY_WIDTH(32, "ps", "vpgatherdd %1, (%2,%3,4), %0")
RD_BY_WIDTH(64, "pd", "vpgatherdq %1, (%2,%x3,8), %0")

RD_UNARY(rd_high, vi32, vi32, "vextracti128 $1, %1, %x0")
RD_UNARY(rd_interleave_quarters, vi32, vi32, "vpermq $0xd8, %1, %0")
RD_BINARY(rd_even_lanes, vi32, "vshufps $0x88,")
RD_BINARY(rd_even_then_odd32, vi32, "vshufps $0xd8,")
RD_BINARY(rd_even_then_odd64, vi32, "vshufpd $0xa,")
RD_BINARY(rd_pack_words, vi32, "vpackusdw")
RD_BINARY(rd_pack_bytes, vi32, "vpackuswb")

RD_INLINE vi32 rd_join(vi32 low, vi32 high) {
  vi32 result;
  __asm__("vinserti128 $1, %x2, %1, %0" : "=x"(result) : "x"(low), "x"(high));
  return result;
}

RD_INLINE vi32 rd_narrow(vi64 low, vi64 high) { return rd_interleave_quarters(rd_even_lanes((vi32)low, (vi32)high)); }

/* Every other cell. The second load ends with the last of them. */
#define rd_load_alternate(n, cells)                                  \
  rd_interleave_quarters(rd_even_then_odd##n(*(vi32_cells *)(cells), \
                                             *(vi32_cells *)((cells) + 256 / n - 1)))

/* Takes lanes that fit 16 unsigned bits. */
RD_INLINE vi32 rd_pack_shorts(vi32 v) { return rd_interleave_quarters(rd_pack_words(v, v)); }

RD_INLINE void rd_store16(void *cells, vi32 v) {
  __asm__("vmovdqu %x1, %0" : "=m"(rd_whole(rd_shorts, cells)) : "x"(rd_pack_shorts(v & 0xffff)));
}

RD_INLINE void rd_store8(void *cells, vi32 v) {
  vi32 shorts = rd_pack_shorts(v & 0xff);
  __asm__("vmovq %x1, %0" : "=m"(rd_whole(rd_bytes, cells)) : "x"(rd_pack_bytes(shorts, shorts)));
}
