/* The primitives on lanes of 8 and 16 bits, in the compilers' generic notation. */

#define RD_PACKED_EXTREMES(V, n)                                                                      \
  RD_INLINE V rd_min_##V(V a, V b) { return (V)rd_select##n(rd_lt(V, b, a), (vi##n)b, (vi##n)a); }    \
  RD_INLINE V rd_max_##V(V a, V b) { return (V)rd_select##n(rd_lt(V, a, b), (vi##n)b, (vi##n)a); }

#define RD_PACKED(n)                                                                                  \
  RD_INLINE vi##n rd_select##n(m##n mask, vi##n a, vi##n b) { return (mask & a) | (~mask & b); }      \
  RD_PACKED_EXTREMES(vi##n, n)                                                                        \
  RD_PACKED_EXTREMES(vu##n, n)
RD_PACKED(8)
RD_PACKED(16)

/* Each doubles the width of the lanes in the low half of a register. */
#define rd_widen_u8(v) ((vi16)rd_pick(vi8, (vi8)(v), (vi8){0}, RD_ZIP8(0, 16)))
#define rd_widen_u16(v) ((vi32)rd_pick(vi16, (vi16)(v), (vi16){0}, RD_ZIP4(0, 8)))
#define rd_widen_i8(v) ((vi16)rd_pick(vi8, (vi8){0}, (vi8)(v), RD_ZIP8(0, 16)) >> 8)
#define rd_widen_i16(v) ((vi32)rd_pick(vi16, (vi16){0}, (vi16)(v), RD_ZIP4(0, 8)) >> 16)

/* The low halves of the lanes of two registers. */
#define RD_EVEN(k, first) (first + 2 * k)
#define rd_halve16(low, high) rd_pick(vi8, (vi8)(low), (vi8)(high), RD_EIGHT(RD_EVEN, 0, 0), RD_EIGHT(RD_EVEN, 16, 0))
#define rd_halve32(low, high) rd_pick(vi16, (vi16)(low), (vi16)(high), RD_EIGHT(RD_EVEN, 0, 0))

#define RD_OWN_BITS ((vi8)rd_splat64(vu64, 0x8040201008040201))
#define RD_EACH_BYTE 0x0101010101010101

/* The product adds up the bytes of a word in its highest one. */
RD_INLINE u64 rd_bits8(m8 mask) {
  vu64 own = (vu64)(mask & RD_OWN_BITS);
  return own[0] * RD_EACH_BYTE >> 56 | own[1] * RD_EACH_BYTE >> 56 << 8;
}

RD_INLINE m8 rd_mask8(u64 bits) {
  vi8 spread = (vi8)(vu64){(bits & 0xff) * RD_EACH_BYTE, (bits >> 8 & 0xff) * RD_EACH_BYTE};
  return rd_eq(vi8, spread & RD_OWN_BITS, RD_OWN_BITS);
}
