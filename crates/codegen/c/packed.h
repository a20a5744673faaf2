/* The primitives on lanes of 8 and 16 bits that AVX2 and AVX-512 spell alike. */

#define RD_PACKED_EXTREMES(n, size)             \
  RD_BINARY(rd_min_vi##n, vi##n, "vpmins" size) \
  RD_BINARY(rd_max_vi##n, vi##n, "vpmaxs" size) \
  RD_BINARY(rd_min_vu##n, vu##n, "vpminu" size) \
  RD_BINARY(rd_max_vu##n, vu##n, "vpmaxu" size)
RD_PACKED_EXTREMES(8, "b")
RD_PACKED_EXTREMES(16, "w")

/* Each doubles the width of the lanes in the low half of a register. */
RD_UNARY(rd_widen_i8, vi16, vi32, "vpmovsxbw " RD_HALF(1) ", %0")
RD_UNARY(rd_widen_u8, vi16, vi32, "vpmovzxbw " RD_HALF(1) ", %0")
RD_UNARY(rd_widen_i16, vi32, vi32, "vpmovsxwd " RD_HALF(1) ", %0")
RD_UNARY(rd_widen_u16, vi32, vi32, "vpmovzxwd " RD_HALF(1) ", %0")
