/* The vector primitives that AVX2 and AVX-512 spell alike.

   They are inline assembly because immintrin.h takes longer to compile than most kernels, and the
   builtins behind it differ between compilers and their releases. */

#if RD_LANES == 16
#define RD_REG "v"
#define RD_HALF(operand) "%t" #operand
#define RD_ROUND "vrndscale"
#else
#define RD_REG "x"
#define RD_HALF(operand) "%x" #operand
#define RD_ROUND "vround"
#endif

/* Given the choice, clang always goes through memory. */
#if defined(__clang__)
#define RD_ANY RD_REG
#else
#define RD_ANY RD_REG "m"
#endif

#define RD_UNARY(name, Result, Operand, instruction)               \
  RD_INLINE Result name(Operand a) {                               \
    Result result;                                                 \
    __asm__(instruction : "=" RD_REG(result) : RD_REG(a));         \
    return result;                                                 \
  }

#define RD_BINARY(name, V, instruction)                                              \
  RD_INLINE V name(V a, V b) {                                                       \
    V result;                                                                        \
    __asm__(instruction " %2, %1, %0" : "=" RD_REG(result) : RD_REG(a), RD_ANY(b));  \
    return result;                                                                   \
  }

#define RD_FLOAT_PRIMITIVES(n, packed)                                                       \
  RD_BINARY(rd_lesser##n, vf##n, "vmin" packed)                                              \
  RD_BINARY(rd_greater##n, vf##n, "vmax" packed)                                             \
  RD_UNARY(rd_sqrt##n, vf##n, vf##n, "vsqrt" packed " %1, %0")                               \
  RD_UNARY(rd_round##n, vf##n, vf##n, RD_ROUND packed " $8, %1, %0")                         \
  RD_UNARY(rd_floor##n, vf##n, vf##n, RD_ROUND packed " $9, %1, %0")                         \
  RD_UNARY(rd_ceil##n, vf##n, vf##n, RD_ROUND packed " $10, %1, %0")                         \
  RD_UNARY(rd_trunc##n, vf##n, vf##n, RD_ROUND packed " $11, %1, %0")
RD_FLOAT_PRIMITIVES(32, "ps")
RD_FLOAT_PRIMITIVES(64, "pd")

/* gcc does not merge equal assembly statements, and sine and cosine have most of these in common. */
#if defined(__clang__)
#define RD_FMA(packed) __asm__("vfmadd213" #packed " %2, %1, %0" : "+" RD_REG(a) : RD_REG(b), RD_REG(c))
#elif RD_LANES == 16
#define RD_FMA(packed) a = __builtin_ia32_vfmadd##packed##512_mask(a, b, c, -1, 4)
#else
#define RD_FMA(packed) a = __builtin_ia32_vfmadd##packed##256(a, b, c)
#endif

RD_INLINE vf32 rd_fma32(vf32 a, vf32 b, vf32 c) {
  RD_FMA(ps);
  return a;
}

RD_INLINE vf64 rd_fma64(vf64 a, vf64 b, vf64 c) {
  RD_FMA(pd);
  return a;
}

RD_UNARY(rd_widen_i32, vi64, vi32, "vpmovsxdq " RD_HALF(1) ", %0")
RD_UNARY(rd_widen_u32, vi64, vi32, "vpmovzxdq " RD_HALF(1) ", %0")
RD_UNARY(rd_widen_f32, vf64, vf32, "vcvtps2pd " RD_HALF(1) ", %0")
RD_UNARY(rd_narrow_f64, vf32, vf64, "vcvtpd2ps %1, " RD_HALF(0))
RD_UNARY(rd_f64_from_i32, vf64, vi32, "vcvtdq2pd " RD_HALF(1) ", %0")
/* Both give the least i32 for what is out of range. */
RD_UNARY(rd_truncate32, vi32, vf32, "vcvttps2dq %1, %0")
RD_UNARY(rd_truncate64, vi32, vf64, "vcvttpd2dq %1, " RD_HALF(0))

RD_BINARY(rd_min_vi32, vi32, "vpminsd")
RD_BINARY(rd_max_vi32, vi32, "vpmaxsd")
RD_BINARY(rd_min_vu32, vu32, "vpminud")
RD_BINARY(rd_max_vu32, vu32, "vpmaxud")
RD_BINARY(rd_multiply_low_halves, vu64, "vpmuludq")

RD_BINARY(rd_look_up_bytes, vu32, "vpshufb")
RD_BINARY(rd_sum_byte_distances, vu64, "vpsadbw")

/* The ones of each byte, from a table of those of each half. */
#define RD_ONES_OF_HALVES(k, first) (first + (k & 1) * 0x01010101 + (k & 2) / 2 * 0x01010101)
RD_INLINE vu32 rd_popcount8(vu32 v) {
  const vu32 table = {RD_EACH32(RD_ONES_OF_HALVES, 0x02010100)};
  return rd_look_up_bytes(table, v & 0x0f0f0f0f) + rd_look_up_bytes(table, v >> 4 & 0x0f0f0f0f);
}
#define rd_popcount32(v) (rd_popcount8(v) * 0x01010101 >> 24)
#define rd_popcount64(v) rd_sum_byte_distances((vu64)rd_popcount8((vu32)(v)), (vu64){0})

typedef u8 rd_bytes __attribute__((vector_size(RD_LANES), aligned(1), may_alias));
typedef u16 rd_shorts __attribute__((vector_size(2 * RD_LANES), aligned(1), may_alias));

/* Cells that an instruction reads or writes whole. AddressSanitizer does not look at the operands of `asm`. */
#if defined(__SANITIZE_ADDRESS__)
#define rd_whole(T, cells) (*(T *)(((volatile u8 *)(cells))[0], ((volatile u8 *)(cells))[sizeof(T) - 1], cells))
#else
#define rd_whole(T, cells) (*(T *)(cells))
#endif

#define RD_LOAD_SHORT(T, Cells, instruction)                                           \
  RD_INLINE vi32 rd_load_##T(const void *cells) {                                      \
    vi32 result;                                                                       \
    __asm__(instruction " %1, %0" : "=" RD_REG(result) : "m"(rd_whole(Cells, cells))); \
    return result;                                                                     \
  }
RD_LOAD_SHORT(i8, rd_bytes, "vpmovsxbd")
RD_LOAD_SHORT(u8, rd_bytes, "vpmovzxbd")
RD_LOAD_SHORT(i16, rd_shorts, "vpmovsxwd")
RD_LOAD_SHORT(u16, rd_shorts, "vpmovzxwd")

RD_UNARY(rd_pack_f16, vi32, vf32, "vcvtps2ph $0, %1, " RD_HALF(0))
RD_UNARY(rd_unpack_shorts, vi32, vi32, "vpmovzxwd " RD_HALF(1) ", %0")
RD_UNARY(rd_unpack_f16, vf32, vi32, "vcvtph2ps " RD_HALF(1) ", %0")
#define rd_widen_f16(v) rd_unpack_f16(rd_pack_shorts(v))

RD_INLINE vi32 rd_load_halves(const void *cells) {
  vi32 result;
  __asm__("vmovups %1, " RD_HALF(0) : "=" RD_REG(result) : "m"(rd_whole(rd_shorts, cells)));
  return result;
}

RD_INLINE void rd_store_halves(void *cells, vi32 v) {
  __asm__("vmovups " RD_HALF(1) ", %0" : "=m"(rd_whole(rd_shorts, cells)) : RD_REG(v));
}

/* A streaming store needs an aligned address. */
#define rd_misalignment(cells) ((u64)(cells) % sizeof(vi32))
RD_INLINE void rd_stream(void *cells, vi32 v) {
  __asm__("vmovntps %1, %0" : "=m"(rd_whole(vi32_cells, cells)) : RD_REG(v));
}
