/* AVX-512's primitives on lanes of 8 and 16 bits, and on such cells in wider lanes. */

typedef u64 m8;
typedef u32 m16;

RD_COMPARISONS(vi8, m8, "vpcmpb")
RD_COMPARISONS(vu8, m8, "vpcmpub")
RD_COMPARISONS(vi16, m16, "vpcmpw")
RD_COMPARISONS(vu16, m16, "vpcmpuw")
RD_UNDER_MASK(8, "b")
RD_UNDER_MASK(16, "w")

#define rd_fill8(truth) ((m8)-(i64)(truth))
#define rd_fill16(truth) ((m16)-(i32)(truth))
#define rd_mask8(bits) ((m8)(bits))
#define rd_mask16(bits) ((m16)(bits))
#define rd_bits8(mask) ((u64)(mask))
#define rd_bits16(mask) ((u64)(m16)(mask))

/* Ones and zeros. */
#define rd_flags8(mask) rd_select8(mask, (vi8){0} + 1, (vi8){0})
#define rd_flags16(mask) rd_select16(mask, (vi16){0} + 1, (vi16){0})

/* The low halves of the lanes of two registers. */
RD_UNARY(rd_pack_bytes, vi32, vi32, "vpmovwb %1, %t0")
#define rd_halve16(low, high) rd_join(rd_pack_bytes((vi32)(low)), rd_pack_bytes((vi32)(high)))
#define rd_halve32(low, high) rd_join(rd_pack_shorts((vi32)(low)), rd_pack_shorts((vi32)(high)))

#define RD_LOAD_SHORT_MASKED(T, Cells, instruction)                                                      \
  RD_INLINE vi32 rd_load_masked_##T(const void *cells, m32 mask) {                                       \
    vi32 result;                                                                                         \
    __asm__(instruction " %1, %0%{%2%}%{z%}" : "=v"(result) : "m"(*(const Cells *)cells), "Yk"(mask));   \
    return result;                                                                                       \
  }
RD_LOAD_SHORT_MASKED(i8, rd_bytes, "vpmovsxbd")
RD_LOAD_SHORT_MASKED(u8, rd_bytes, "vpmovzxbd")
RD_LOAD_SHORT_MASKED(i16, rd_shorts, "vpmovsxwd")
RD_LOAD_SHORT_MASKED(u16, rd_shorts, "vpmovzxwd")

#define RD_STORE_SHORT_MASKED(n, Cells, instruction)                                       \
  RD_INLINE void rd_store_masked_as##n(void *cells, m32 mask, vi32 v) {                    \
    __asm__(instruction " %2, %0%{%1%}" : "+m"(*(Cells *)cells) : "Yk"(mask), "v"(v));     \
  }
RD_STORE_SHORT_MASKED(8, rd_bytes, "vpmovdb")
RD_STORE_SHORT_MASKED(16, rd_shorts, "vpmovdw")

/* The 64 bytes from `start` on of so many `bytes`, with zeros past their end. */
RD_INLINE vi32 rd_load_part(const void *cells, i64 bytes, i64 start) {
  const u8 *part = (const u8 *)cells + start;
  if (bytes - start >= 64) return *(const vi32_cells *)part;
  return bytes > start ? (vi32)rd_load_masked8(part, (1ull << (bytes - start)) - 1) : (vi32){0};
}

/* Gives each n-bit lane the cell of `size` bytes that lies `step` bytes after the last lane's, in its low bits.
   The cells lie within 128 bytes, and no byte after the last is read. */
#define RD_PICK_CELLS(n, ...)                                                                            \
  RD_INLINE vu##n rd_pick_cells##n(const void *cells, u##n step, u##n size) {                            \
    u32 bytes = (512 / n - 1) * step + size;                                                             \
    vi32 low = rd_load_part(cells, bytes, 0), high = rd_load_part(cells, bytes, 64);                     \
    vu##n places = (vu##n){__VA_ARGS__} * step, picked = places >> 1;                                    \
    __asm__("vpermi2w %2, %1, %0" : "+v"(picked) : "v"(low), "v"(high));                                 \
    return picked >> (places & 1) * 8 & (u##n)((1 << 8 * size) - 1);                                     \
  }
RD_PICK_CELLS(16, RD_EACH32(RD_COUNT_FROM, 0), RD_EACH32(RD_COUNT_FROM, 16))
RD_PICK_CELLS(32, RD_EACH32(RD_COUNT_FROM, 0))

/* Stores the lanes of the mask side by side. Compressing straight into memory is slow on some processors. */
#define RD_STORE_KEPT(n, width, size, store)                                 \
  RD_INLINE void rd_store_kept##n(void *cells, m##width mask, vi##width v) { \
    __asm__("vpcompress" size " %0, %0%{%1%}" : "+v"(v) : "Yk"(mask));       \
    store(cells, (1 << __builtin_popcount(mask)) - 1, v);                    \
  }
RD_STORE_KEPT(8, 32, "d", rd_store_masked_as8)
RD_STORE_KEPT(16, 32, "d", rd_store_masked_as16)
RD_STORE_KEPT(32, 32, "d", rd_store_masked32)
RD_STORE_KEPT(64, 64, "q", rd_store_masked64)
