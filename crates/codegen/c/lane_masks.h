/* Masks for targets without mask registers: a lane is all ones or all zeros. */

typedef vi8 m8;
typedef vi16 m16;
typedef vi32 m32;
typedef vi64 m64;

/* gcc 12 folds logic on comparisons into selections, which are slow, and crashes on those that SSE2 lacks. */
#if defined(__SSE2__) && !defined(__clang__)
#define rd_compared(truth) __extension__({ __auto_type rd_mask = (truth); __asm__("" : "+x"(rd_mask)); rd_mask; })
#else
#define rd_compared(truth) (truth)
#endif
#define rd_eq(V, a, b) rd_compared((a) == (b))
#define rd_ne(V, a, b) rd_compared((a) != (b))
#define rd_lt(V, a, b) rd_compared((a) < (b))
#define rd_le(V, a, b) rd_compared((a) <= (b))

#define rd_fill8(truth) ((m8)rd_fill32(truth))
#define rd_fill16(truth) ((m16)rd_fill32(truth))
#define rd_fill32(truth) rd_splat32(m32, -(i32)(truth))
#define rd_fill64(truth) rd_splat64(m64, -(i64)(truth))
#define rd_bits16(mask) rd_bits8((m8)rd_halve16(mask, (m16){0}))
#define rd_mask16(bits) rd_widen_i8((vi32)rd_mask8(bits))
#define rd_mask32(bits) ((m32)((rd_splat32(vu32, (u32)(bits)) & (1 << rd_iota32(0))) != 0))
#define rd_low_mask(mask) rd_widen_i32(mask)
#define rd_high_mask(mask) rd_widen_i32(rd_high(mask))
#define rd_join_masks(low, high) rd_narrow(low, high)

/* Ones and zeros. */
#define rd_flags8(mask) ((mask) & 1)
#define rd_flags16(mask) ((mask) & 1)
