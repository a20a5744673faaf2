/* AVX2's primitives on lanes of 8 and 16 bits. */

#define RD_PACKED(n)                                                                      \
  RD_INLINE vi##n rd_select##n(m##n mask, vi##n a, vi##n b) {                             \
    vi##n result;                                                                         \
    __asm__("vpblendvb %3, %2, %1, %0" : "=x"(result) : "x"(b), RD_ANY(a), "x"(mask));    \
    return result;                                                                        \
  }
RD_PACKED(8)
RD_PACKED(16)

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
