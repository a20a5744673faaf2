/* The scalar operations that are no single C operator. f16 and bf16 are held as their bits. */

/* A fused multiply-add would change results. ISO C mode already forbids it in gcc. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif !defined(__STRICT_ANSI__)
#pragma GCC optimize("fp-contract=off")
#endif

#define RD_INLINE static inline __attribute__((always_inline, unused))
#define RD_OUTLINE static __attribute__((noinline, unused))
/* What the units of a program share. A C library is one unit, and defines these itself. */
#ifndef RD_SHARED
#define RD_SHARED __attribute__((visibility("hidden")))
#define RD_DECLARED_DATA extern RD_SHARED
#define RD_DEFINED_DATA
#endif
#define rd_unlikely(condition) __builtin_expect(!!(condition), 0)
#define rd_bitcast(From, To, value) (((union { From from; To to; }){value}).to)

f32 lgammaf_r(f32, int *);
f64 lgamma_r(f64, int *);
/* Plain lgamma writes its sign to a global. */
RD_OUTLINE f32 rd_lgammaf(f32 x) { return lgammaf_r(x, &(int){0}); }
RD_OUTLINE f64 rd_lgamma(f64 x) { return lgamma_r(x, &(int){0}); }

#define RD_SIGNED_DIVISION(T, U)                                                          \
  RD_INLINE T rd_quot_##T(T a, T b) {                                                     \
    return rd_unlikely((U)b + 1 <= 1) ? (T)((U)a * (U)b) : a / b; /* by 0 or -1 */        \
  }                                                                                       \
  RD_INLINE T rd_rem_##T(T a, T b) { return rd_unlikely((U)b + 1 <= 1) ? 0 : a % b; }     \
  RD_INLINE T rd_div_##T(T a, T b) {                                                      \
    T rest = rd_rem_##T(a, b);                                                            \
    return rd_quot_##T(a, b) - ((rest != 0) & ((rest ^ b) < 0));                          \
  }                                                                                       \
  RD_INLINE T rd_mod_##T(T a, T b) {                                                      \
    T rest = rd_rem_##T(a, b);                                                            \
    return rest + (b & -(T)((rest != 0) & ((rest ^ b) < 0)));                             \
  }
RD_SIGNED_DIVISION(i32, u32)
RD_SIGNED_DIVISION(i64, u64)

/* The library's fmod works bit by bit. A quotient below `whole` is right or one too large, and either
   leaves a rest that a fused multiply-add gives exactly. */
#define RD_FLOAT_MODULO(T, f, whole)                                                      \
  RD_INLINE T rd_rem_##T(T a, T b) {                                                      \
    T x = __builtin_fabs##f(a), y = __builtin_fabs##f(b), quotient = x / y;               \
    if (rd_unlikely(!(quotient < whole && y < __builtin_inf##f())))                       \
      return __builtin_fmod##f(a, b);                                                     \
    T rest = __builtin_fma##f(-(T)(i64)quotient, y, x);                                   \
    return __builtin_copysign##f(rest < 0 ? rest + y : rest, a);                          \
  }                                                                                       \
  RD_INLINE T rd_mod_##T(T a, T b) {                                                      \
    T rest = rd_rem_##T(a, b);                                                            \
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;                          \
  }
RD_FLOAT_MODULO(f32, f, 0x1p24f)
RD_FLOAT_MODULO(f64, , 0x1p53)

RD_INLINE u64 rd_pow_u64(u64 base, u64 exponent) {
  u64 power = 1;
  for (; exponent; exponent >>= 1, base *= base) power *= exponent & 1 ? base : 1;
  return power;
}

RD_INLINE i64 rd_pow_i64(i64 base, i64 exponent) {
  if (exponent >= 0) return rd_pow_u64(base, exponent);
  return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
}

RD_INLINE i64 rd_saturate_i64(f64 x) {
  if (__builtin_expect(__builtin_fabs(x) < 0x1p63, 1)) return (i64)x;
  return x > 0 ? __INT64_MAX__ : x < 0 ? -__INT64_MAX__ - 1 : 0;
}

RD_INLINE u64 rd_saturate_u64(f64 x) {
  return x >= 0x1p64 ? __UINT64_MAX__ : x >= 0 ? (u64)x : (u64)rd_saturate_i64(x);
}

/* Narrows so that a second rounding, to 16 bits, gives what one direct rounding would. */
RD_INLINE f32 rd_round_to_odd(f64 x) {
  f32 nearest = (f32)x;
  if (nearest == x || x != x) return nearest;
  u32 rounded_away = __builtin_fabs(nearest) > __builtin_fabs(x);
  return rd_bitcast(u32, f32, (rd_bitcast(f32, u32, nearest) - rounded_away) | 1);
}

/* The same for a 64-bit integer, whose low bits beyond 2^53 count only by whether any is set. */
#define rd_integer_to_odd(x) (__builtin_fabs(x) < 0x1p53 ? (x) : ((x) | (((x) & 0x7ff) + 0x7ff)) & ~0x7ff)

RD_INLINE f32 rd_f32_from_bf16(u16 x) { return rd_bitcast(u32, f32, (u32)x << 16); }

RD_INLINE u16 rd_bf16_from_f32(f32 x) {
  u32 bits = rd_bitcast(f32, u32, x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#if defined(RD_F16C)
typedef u32 rd_words __attribute__((vector_size(16)));

RD_INLINE f32 rd_f32_from_f16(u16 x) {
  f32 result;
  __asm__("vcvtph2ps %1, %0" : "=x"(result) : "x"((rd_words){x}));
  return result;
}

RD_INLINE u16 rd_f16_from_f32(f32 x) {
  rd_words result;
  __asm__("vcvtps2ph $0, %1, %0" : "=x"(result) : "x"(x));
  return result[0];
}
#else
RD_OUTLINE f32 rd_f32_from_f16(u16 x) {
  u32 sign = (u32)(x & 0x8000) << 16, shifted = (u32)(x & 0x7fff) << 13;
  if (shifted >= 0x0f800000) return rd_bitcast(u32, f32, sign | shifted | 0x7f800000);
  /* The product moves the exponent to its new bias, and normalises a subnormal. */
  f32 magnitude = rd_bitcast(u32, f32, shifted) * 0x1p112f;
  return sign ? -magnitude : magnitude;
}

RD_OUTLINE u16 rd_f16_from_f32(f32 x) {
  u32 sign = rd_bitcast(f32, u32, x) >> 16 & 0x8000;
  f32 magnitude = __builtin_fabsf(x);
  u32 bits = rd_bitcast(f32, u32, magnitude);
  if (!(magnitude < 0x1p16f)) return sign | (x != x ? 0x7e00 : 0x7c00);
  /* Beside one half, the last place of an f32 is that of a subnormal f16. */
  if (magnitude < 0x1p-14f) return sign | (rd_bitcast(f32, u32, magnitude + 0.5f) & 0x7ff);
  return sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}
#endif
