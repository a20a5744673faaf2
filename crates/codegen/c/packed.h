/* AVX2's primitives on lanes of 8 and 16 bits. */

RD_VECTOR(i8)
RD_VECTOR(u8)
RD_VECTOR(i16)
RD_VECTOR(u16)

#define RD_PACKED(n, size)                                                                \
  typedef vi##n m##n;                                                                     \
  RD_BINARY(rd_min_vi##n, vi##n, "vpmins" size)                                           \
  RD_BINARY(rd_max_vi##n, vi##n, "vpmaxs" size)                                           \
  RD_BINARY(rd_min_vu##n, vu##n, "vpminu" size)                                           \
  RD_BINARY(rd_max_vu##n, vu##n, "vpmaxu" size)                                           \
  RD_INLINE vi##n rd_select##n(m##n mask, vi##n a, vi##n b) {                             \
    vi##n result;                                                                         \
    __asm__("vpblendvb %3, %2, %1, %0" : "=x"(result) : "x"(b), RD_ANY(a), "x"(mask));    \
    return result;                                                                        \
  }
RD_PACKED(8, "b")
RD_PACKED(16, "w")

#define rd_permute(V, v, ...) rd_pick(V, v, v, __VA_ARGS__)

#define rd_fill8(truth) ((m8)rd_fill32(truth))
#define rd_fill16(truth) ((m16)rd_fill32(truth))

/* Each doubles the width of the lanes in the low half of a register. */
RD_UNARY(rd_widen_i8, vi16, vi32, "vpmovsxbw %x1, %0")
RD_UNARY(rd_widen_u8, vi16, vi32, "vpmovzxbw %x1, %0")
RD_UNARY(rd_widen_i16, vi32, vi32, "vpmovsxwd %x1, %0")
RD_UNARY(rd_widen_u16, vi32, vi32, "vpmovzxwd %x1, %0")

/* The low halves of the lanes of two registers. */
#define rd_halve16(low, high) rd_interleave_quarters(rd_pack_bytes((vi32)(low) & 0xff00ff, (vi32)(high) & 0xff00ff))
#define rd_halve32(low, high) rd_interleave_quarters(rd_pack_words((vi32)(low) & 0xffff, (vi32)(high) & 0xffff))

typedef i32 rd_half __attribute__((vector_size(16), aligned(1), may_alias));
RD_BINARY(rd_shuffle_bytes, vi32, "vpshufb")

/* Each half takes bytes from the sixteen at its address, and zero for a negative index. */
RD_INLINE vi32 rd_pick_bytes(const void *low, const void *high, vi8 indices) {
  vi32 both;
  __asm__("vinserti128 $1, %2, %t1, %0" : "=x"(both) : "x"(*(const rd_half *)low), "m"(rd_whole(rd_half, high)));
  return rd_shuffle_bytes(both, (vi32)indices);
}

RD_INLINE u64 rd_bits8(m8 mask) {
  u64 bits;
  __asm__("vpmovmskb %1, %k0" : "=r"(bits) : "x"(mask));
  return bits;
}

RD_INLINE m8 rd_mask8(u32 bits) {
  const u64 ones = 0x0101010101010101;
  vi8 spread = (vi8)rd_shuffle_bytes(rd_splat32(vi32, bits), (vi32)(rd_iota64(0) * ones));
  vi8 own = (vi8)rd_splat64(vu64, 0x8040201008040201);
  return (spread & own) == own;
}
#define rd_mask16(bits) rd_widen_i8((vi32)rd_mask8(bits))

RD_INLINE u64 rd_bits16(m16 mask) { return rd_bits8((m8)rd_halve16(mask, (m16){0})); }
