/* Vector operations that every target builds from its primitives in the same way. */

#define RD_STRIDED(k, cells) (cells)[k * stride]
#define RD_STORE_STRIDED(k, cells) ((cells)[k * stride] = v[k])
#define RD_STRIDED_ACCESS(T, V, n)                                            \
  RD_INLINE V rd_load_strided_##T(const T *cells, i64 stride) {               \
    return (V){RD_EACH##n(RD_STRIDED, cells)};                                \
  }                                                                           \
  RD_INLINE void rd_store_strided_##T(T *cells, i64 stride, V v) { RD_EACH##n(RD_STORE_STRIDED, cells); }
RD_STRIDED_ACCESS(i8, vi32, 32)
RD_STRIDED_ACCESS(i16, vi32, 32)
RD_STRIDED_ACCESS(i32, vi32, 32)
RD_STRIDED_ACCESS(i64, vi64, 64)
RD_STRIDED_ACCESS(u8, vu32, 32)
RD_STRIDED_ACCESS(u16, vu32, 32)
RD_STRIDED_ACCESS(u32, vu32, 32)
RD_STRIDED_ACCESS(u64, vu64, 64)
RD_STRIDED_ACCESS(f32, vf32, 32)
RD_STRIDED_ACCESS(f64, vf64, 64)

/* A library function on each lane. */
#define RD_MAP(n)                                                                        \
  RD_OUTLINE vf##n rd_map##n(f##n (*function)(f##n), vf##n a) {                          \
    for (int k = 0; k < RD_LANES * 32 / n; k++) a[k] = function(a[k]);                   \
    return a;                                                                            \
  }                                                                                      \
  RD_OUTLINE vf##n rd_zip##n(f##n (*function)(f##n, f##n), vf##n a, vf##n b) {           \
    for (int k = 0; k < RD_LANES * 32 / n; k++) a[k] = function(a[k], b[k]);             \
    return a;                                                                            \
  }
RD_MAP(32)
RD_MAP(64)

/* Whether a truncation met a value outside the range of i32. */
#define rd_overflowed(truncated) rd_bits32(rd_eq(vi32, truncated, rd_splat32(vi32, -__INT32_MAX__ - 1)))

/* The low words of what rd_saturate_i64 gives. */
RD_OUTLINE vi32 rd_wrap_large32(vf32 v) {
  vi32 result;
  for (int k = 0; k < RD_LANES; k++) result[k] = (i32)rd_saturate_i64(v[k]);
  return result;
}

RD_INLINE vi32 rd_i32_from_f32(vf32 v) {
  vi32 truncated = rd_truncate32(v);
  return rd_unlikely(rd_overflowed(truncated)) ? rd_wrap_large32(v) : truncated;
}

RD_OUTLINE vi64 rd_saturate_large64(vf64 v) {
  vi64 result;
  for (int k = 0; k < RD_LANES / 2; k++) result[k] = rd_saturate_i64(v[k]);
  return result;
}

/* Beside this number, the last places of an f64 hold an integer below 2^51 in magnitude. */
#define RD_MAGIC rd_splat64(vf64, 0x1.8p52)

RD_INLINE vi64 rd_i64_from_f64(vf64 v) {
  vf64 magnitude = (vf64)((vi64)v & __INT64_MAX__);
  m64 large = ~rd_lt(vf64, magnitude, rd_splat64(vf64, 0x1p51));
  if (rd_unlikely(rd_bits64(large))) return rd_saturate_large64(v);
  return (vi64)(rd_trunc64(v) + RD_MAGIC) - (vi64)RD_MAGIC;
}

RD_INLINE vi32 rd_i32_from_f64(vf64 low, vf64 high) {
  vi32 truncated = rd_join(rd_truncate64(low), rd_truncate64(high));
  if (rd_unlikely(rd_overflowed(truncated))) return rd_narrow(rd_saturate_large64(low), rd_saturate_large64(high));
  return truncated;
}

#if RD_LANES == 16
#define rd_f64_from_u64(v) __builtin_convertvector(v, vf64)
#define rd_f64_from_i64(v) __builtin_convertvector(v, vf64)
#else
/* Each word converts exactly beside a power of two, so that only the last sum rounds. */
RD_INLINE vf64 rd_f64_from_words(vu64 v, u64 sign_bit, f64 offset) {
  vf64 high = (vf64)((v ^ sign_bit) >> 32 | (vu64)rd_splat64(vf64, 0x1p84));
  vf64 low = (vf64)((v & 0xffffffff) | (vu64)rd_splat64(vf64, 0x1p52));
  return (high - offset) + low;
}
#define rd_f64_from_u64(v) rd_f64_from_words(v, 0, 0x1p84 + 0x1p52)
#define rd_f64_from_i64(v) rd_f64_from_words((vu64)(v), (u64)1 << 63, 0x1p84 + 0x1p63 + 0x1p52)
#endif

RD_OUTLINE vf32 rd_f32_from_large_i64(vi64 low, vi64 high) {
  vf32 result;
  for (int k = 0; k < RD_LANES / 2; k++) result[k] = (f32)low[k], result[k + RD_LANES / 2] = (f32)high[k];
  return result;
}

RD_INLINE vf32 rd_f32_from_i64(vi64 low, vi64 high) {
  vu64 excess = (((vu64)low + 0x80000000) | ((vu64)high + 0x80000000)) >> 32;
  m64 large = ~rd_eq(vu64, excess, rd_splat64(vu64, 0));
  if (rd_unlikely(rd_bits64(large))) return rd_f32_from_large_i64(low, high);
  return __builtin_convertvector(rd_narrow(low, high), vf32);
}

RD_INLINE vu32 rd_narrow_to_bf16(vf32 v) {
  vu32 bits = (vu32)v, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return (vu32)rd_select32(rd_eq(vf32, v, v), (vi32)rounded, (vi32)(bits >> 16 | 0x40));
}

/* The rounded quotient of two integers below 2^52 truncates to the exact one. */
RD_INLINE vi32 rd_quot_vi32(vi32 a, vi32 b) {
  vi32 low = rd_truncate64(rd_f64_from_i32(a) / rd_f64_from_i32(b));
  vi32 high = rd_truncate64(rd_f64_from_i32(rd_high(a)) / rd_f64_from_i32(rd_high(b)));
  return rd_select32(rd_eq(vi32, b, rd_splat32(vi32, 0)), b, rd_join(low, high));
}

/* The same for unsigned lanes, which are converted with their top bit flipped. Only a divisor of 1 leaves that bit set. */
RD_INLINE vu32 rd_quot_vu32(vu32 a, vu32 b) {
  vi32 x = (vi32)(a ^ 0x80000000), y = (vi32)(b ^ 0x80000000);
  vi32 low = rd_truncate64((rd_f64_from_i32(x) + 0x1p31) / (rd_f64_from_i32(y) + 0x1p31));
  vi32 high = rd_truncate64((rd_f64_from_i32(rd_high(x)) + 0x1p31) / (rd_f64_from_i32(rd_high(y)) + 0x1p31));
  return (vu32)rd_select32(rd_eq(vu32, b >> 1, rd_splat32(vu32, 0)), (vi32)(a & -b), rd_join(low, high));
}

RD_OUTLINE vi64 rd_quot_large(vi64 a, vi64 b) {
  for (int k = 0; k < RD_LANES / 2; k++) a[k] = rd_quot_i64(a[k], b[k]);
  return a;
}

RD_INLINE u64 rd_too_large_to_divide(vi64 a, vi64 b) {
  vu64 excess = (((vu64)a + ((u64)1 << 50)) | ((vu64)b - 1)) >> 51;
  m64 large = ~rd_eq(vu64, excess, rd_splat64(vu64, 0));
  return rd_bits64(large);
}

RD_INLINE vi64 rd_quot_small(vi64 a, vi64 b) {
  vf64 dividend = (vf64)(a + (vi64)RD_MAGIC) - RD_MAGIC, divisor = (vf64)(b + (vi64)RD_MAGIC) - RD_MAGIC;
  return (vi64)(rd_trunc64(dividend / divisor) + RD_MAGIC) - (vi64)RD_MAGIC;
}

#define rd_quot_vi64(a, b) (rd_unlikely(rd_too_large_to_divide(a, b)) ? rd_quot_large(a, b) : rd_quot_small(a, b))

RD_INLINE vu32 rd_mul_hi_vu32(vu32 a, vu32 b) {
  vu64 even = rd_multiply_low_halves((vu64)a, (vu64)b), odd = rd_multiply_low_halves((vu64)a >> 32, (vu64)b >> 32);
  return (vu32)(even >> 32 | (odd & 0xffffffff00000000));
}

RD_INLINE vu64 rd_mul_hi_vu64(vu64 a, vu64 b) {
  vu64 first = rd_multiply_low_halves(a >> 32, b) + (rd_multiply_low_halves(a, b) >> 32);
  vu64 second = rd_multiply_low_halves(a, b >> 32) + (first & 0xffffffff);
  return rd_multiply_low_halves(a >> 32, b >> 32) + (first >> 32) + (second >> 32);
}

/* The C compiler divides by a constant with a scalar multiplication for each lane, which only suits two lanes. */
#if RD_LANES == 4
#define rd_quot_by_constant_u64(a, b, multiplier, shift) ((a) / (b))
#define rd_quot_by_constant_i64 rd_quot_by_constant_u64
#else
RD_INLINE vu64 rd_quot_by_constant_u64(vu64 a, u64 b, u64 multiplier, int shift) {
  vu64 high = rd_mul_hi_vu64(a, rd_splat64(vu64, multiplier));
  return (high + ((a - high) >> 1)) >> shift;
}

RD_INLINE vi64 rd_quot_by_constant_i64(vi64 a, i64 b, u64 multiplier, int shift) {
  if (!rd_too_large_to_divide(a, rd_splat64(vi64, b))) return rd_quot_small(a, rd_splat64(vi64, b));
  vi64 sign = a >> 63;
  return ((vi64)rd_quot_by_constant_u64((vu64)((a ^ sign) - sign), b, multiplier, shift) ^ sign) - sign;
}
#endif
