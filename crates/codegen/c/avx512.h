/* The vector primitives that are particular to AVX-512, where a mask has one bit for each lane. */

typedef u16 m32;
typedef u8 m64;

#define RD_COMPARE(name, V, Mask, instruction)                                   \
  RD_INLINE Mask name##_##V(V a, V b) {                                          \
    Mask mask;                                                                   \
    __asm__(instruction ", %2, %1, %0" : "=k"(mask) : "v"(a), RD_ANY(b));        \
    return mask;                                                                 \
  }
#define RD_COMPARISONS(V, Mask, instruction)        \
  RD_COMPARE(rd_eq, V, Mask, instruction " $0")     \
  RD_COMPARE(rd_ne, V, Mask, instruction " $4")     \
  RD_COMPARE(rd_lt, V, Mask, instruction " $1")     \
  RD_COMPARE(rd_le, V, Mask, instruction " $2")
RD_COMPARISONS(vi32, m32, "vpcmpd")
RD_COMPARISONS(vu32, m32, "vpcmpud")
RD_COMPARISONS(vf32, m32, "vcmpps")
RD_COMPARISONS(vi64, m64, "vpcmpq")
RD_COMPARISONS(vu64, m64, "vpcmpuq")
RD_COMPARISONS(vf64, m64, "vcmppd")
#define rd_eq(V, a, b) rd_eq_##V(a, b)
#define rd_ne(V, a, b) rd_ne_##V(a, b)
#define rd_lt(V, a, b) rd_lt_##V(a, b)
#define rd_le(V, a, b) rd_le_##V(a, b)

#define rd_fill32(truth) ((m32)-(i32)(truth))
#define rd_fill64(truth) ((m64)-(i32)(truth))
#define rd_mask32(bits) ((m32)(bits))
#define rd_bits32(mask) ((u64)(m32)(mask))
#define rd_bits64(mask) ((u64)(m64)(mask))
#define rd_low_mask(mask) ((m64)(mask))
#define rd_high_mask(mask) ((m64)((mask) >> 8))
#define rd_join_masks(low, high) ((m32)((low) | (high) << 8))

#define RD_UNDER_MASK(n, size)                                                                            \
  RD_INLINE vi##n rd_select##n(m##n mask, vi##n a, vi##n b) {                                             \
    vi##n result;                                                                                         \
    __asm__("vpblendm" size " %2, %1, %0%{%3%}" : "=v"(result) : "v"(b), RD_ANY(a), "Yk"(mask));          \
    return result;                                                                                        \
  }                                                                                                       \
  RD_INLINE vi##n rd_load_masked##n(const void *cells, m##n mask) {                                       \
    vi##n result;                                                                                         \
    __asm__("vmovdqu" #n " %1, %0%{%2%}%{z%}" : "=v"(result) : "m"(*(const vi##n##_cells *)cells), "Yk"(mask)); \
    return result;                                                                                        \
  }                                                                                                       \
  RD_INLINE void rd_store_masked##n(void *cells, m##n mask, vi##n v) {                                    \
    __asm__("vmovdqu" #n " %2, %0%{%1%}" : "+m"(*(vi##n##_cells *)cells) : "Yk"(mask), "v"(v));           \
  }
RD_UNDER_MASK(32, "d")
RD_UNDER_MASK(64, "q")

#define RD_BY_WIDTH(n, gather)                                                                            \
  RD_INLINE vi##n rd_gather##n(const void *cells, vi32 offsets, m##n mask) {                              \
    vi##n result = {0};                                                                                   \
    __asm__ volatile(gather ", %0%{%1%}" : "+&v"(result), "+Yk"(mask) : "r"(cells), "v"(offsets) : "memory"); \
    return result;                                                                                        \
  }
RD_BY_WIDTH(32, "vpgatherdd (%2,%3,4)")
RD_BY_WIDTH(64, "vpgatherdq (%2,%t3,8)")

RD_BINARY(rd_min_vi64, vi64, "vpminsq")
RD_BINARY(rd_max_vi64, vi64, "vpmaxsq")
RD_BINARY(rd_min_vu64, vu64, "vpminuq")
RD_BINARY(rd_max_vu64, vu64, "vpmaxuq")

RD_UNARY(rd_high, vi32, vi32, "vextracti64x4 $1, %1, %t0")
RD_UNARY(rd_pack_words, vi32, vi64, "vpmovqd %1, %t0")
RD_UNARY(rd_pack_shorts, vi32, vi32, "vpmovdw %1, %t0")

RD_INLINE vi32 rd_join(vi32 low, vi32 high) {
  vi32 result;
  __asm__("vinserti64x4 $1, %t2, %1, %0" : "=v"(result) : "v"(low), "v"(high));
  return result;
}

RD_INLINE vi32 rd_narrow(vi64 low, vi64 high) { return rd_join(rd_pack_words(low), rd_pack_words(high)); }

RD_INLINE void rd_store16(void *cells, vi32 v) {
  __asm__("vpmovdw %1, %0" : "=m"(rd_whole(rd_shorts, cells)) : "v"(v));
}
RD_INLINE void rd_store8(void *cells, vi32 v) { __asm__("vpmovdb %1, %0" : "=m"(rd_whole(rd_bytes, cells)) : "v"(v)); }
