/* The vector primitives in the compilers' generic notation, for any processor. */

#define RD_CELL(k, cells) (cells)[k]
#define RD_APPLY(k, function) function(v[k])
#define RD_FMA(k, function) function(a[k], b[k], c[k])
#define RD_LOAD_IF(k, cells) (mask[k] ? (cells)[k] : 0)
#define RD_GATHER_IF(k, cells) (mask[k] ? (cells)[offsets[k]] : 0)
#define rd_is_full(mask) ((((vi64)(mask))[0] & ((vi64)(mask))[1]) == -1)
#define rd_is_empty(mask) (!(((vi64)(mask))[0] | ((vi64)(mask))[1]))
typedef i32 __attribute__((may_alias)) rd_any32;
typedef i64 __attribute__((may_alias)) rd_any64;

#define RD_BY_WIDTH(n, f)                                                                                     \
  RD_INLINE vi##n rd_select##n(m##n mask, vi##n a, vi##n b) { return (mask & a) | (~mask & b); }              \
  RD_INLINE vf##n rd_lesser##n(vf##n a, vf##n b) { return (vf##n)rd_select##n(rd_compared(a < b), (vi##n)a, (vi##n)b); } \
  RD_INLINE vf##n rd_greater##n(vf##n a, vf##n b) { return (vf##n)rd_select##n(rd_compared(b < a), (vi##n)a, (vi##n)b); } \
  RD_INLINE vf##n rd_sqrt##n(vf##n v) { return (vf##n){RD_EACH##n(RD_APPLY, __builtin_sqrt##f)}; }            \
  RD_INLINE vf##n rd_floor##n(vf##n v) { return (vf##n){RD_EACH##n(RD_APPLY, __builtin_floor##f)}; }          \
  RD_INLINE vf##n rd_ceil##n(vf##n v) { return (vf##n){RD_EACH##n(RD_APPLY, __builtin_ceil##f)}; }            \
  RD_INLINE vf##n rd_trunc##n(vf##n v) { return (vf##n){RD_EACH##n(RD_APPLY, __builtin_trunc##f)}; }          \
  RD_INLINE vf##n rd_round##n(vf##n v) { return (vf##n){RD_EACH##n(RD_APPLY, __builtin_rint##f)}; }           \
  RD_INLINE vf##n rd_fma##n(vf##n a, vf##n b, vf##n c) { return (vf##n){RD_EACH##n(RD_FMA, __builtin_fma##f)}; } \
  RD_INLINE vi##n rd_load_masked##n(const void *cells, m##n mask) {                                           \
    if (rd_is_full(mask)) return *(const vi##n##_cells *)cells;                                               \
    return rd_is_empty(mask) ? mask : (vi##n){RD_EACH##n(RD_LOAD_IF, (const rd_any##n *)cells)};              \
  }                                                                                                           \
  RD_INLINE void rd_store_masked##n(void *cells, m##n mask, vi##n v) {                                        \
    if (rd_is_full(mask)) *(vi##n##_cells *)cells = v;                                                        \
    else if (!rd_is_empty(mask))                                                                              \
      for (int k = 0; k < 128 / n; k++)                                                                       \
        if (mask[k]) ((rd_any##n *)cells)[k] = v[k];                                                          \
  }                                                                                                           \
  RD_OUTLINE vi##n rd_gather##n(const void *cells, vi32 offsets, m##n mask) {                                 \
    return (vi##n){RD_EACH##n(RD_GATHER_IF, (const rd_any##n *)cells)};                                       \
  }
RD_BY_WIDTH(32, f)
RD_BY_WIDTH(64, )

#define RD_GATHER_SMALL(n)                                                \
  RD_OUTLINE vi32 rd_gather##n(const void *cells, vi32 offsets, m32 mask) { \
    return (vi32){RD_EACH32(RD_GATHER_IF, (const u##n *)cells)};          \
  }
RD_GATHER_SMALL(8)
RD_GATHER_SMALL(16)

RD_INLINE u64 rd_bits32(m32 mask) { return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8); }
RD_INLINE u64 rd_bits64(m64 mask) { return (mask[0] & 1) | (mask[1] & 2); }

RD_INLINE vi32 rd_high(vi32 v) { return rd_shuffle(v, v, 2, 3, 2, 3); }
RD_INLINE vi32 rd_join(vi32 low, vi32 high) { return (vi32){low[0], low[1], high[0], high[1]}; }
RD_INLINE vi32 rd_narrow(vi64 low, vi64 high) { return (vi32){low[0], low[1], high[0], high[1]}; }
RD_INLINE vi64 rd_widen_i32(vi32 v) { return (vi64){v[0], v[1]}; }
RD_INLINE vi64 rd_widen_u32(vi32 v) { return (vi64){(u32)v[0], (u32)v[1]}; }
RD_INLINE vf64 rd_widen_f32(vf32 v) { return (vf64){v[0], v[1]}; }
RD_INLINE vf32 rd_narrow_f64(vf64 v) { return (vf32){v[0], v[1]}; }
RD_INLINE vf64 rd_f64_from_i32(vi32 v) { return (vf64){v[0], v[1]}; }
RD_INLINE vu64 rd_multiply_low_halves(vu64 a, vu64 b) { return (a & 0xffffffff) * (b & 0xffffffff); }

/* Both give the least i32 for what is out of range. */
RD_INLINE i32 rd_truncate(f64 x) { return __builtin_fabs(x) < 0x1p31 ? (i32)x : -__INT32_MAX__ - 1; }
RD_INLINE vi32 rd_truncate32(vf32 v) { return (vi32){RD_EACH32(RD_APPLY, rd_truncate)}; }
RD_INLINE vi32 rd_truncate64(vf64 v) { return (vi32){RD_EACH64(RD_APPLY, rd_truncate)}; }

RD_OUTLINE vf32 rd_widen_f16(vi32 v) { return (vf32){RD_EACH32(RD_APPLY, rd_f32_from_f16)}; }
RD_OUTLINE vi32 rd_narrow_to_f16(vf32 v) { return (vi32){RD_EACH32(RD_APPLY, rd_f16_from_f32)}; }

#define RD_LOAD_SHORT(T) \
  RD_INLINE vi32 rd_load_##T(const void *cells) { return (vi32){RD_EACH32(RD_CELL, (const T *)cells)}; }
RD_LOAD_SHORT(i8)
RD_LOAD_SHORT(u8)
RD_LOAD_SHORT(i16)
RD_LOAD_SHORT(u16)

#define RD_PUT(k, cells) ((cells)[k] = v[k])
RD_INLINE void rd_store8(void *cells, vi32 v) { RD_EACH32(RD_PUT, (u8 *)cells); }
RD_INLINE void rd_store16(void *cells, vi32 v) { RD_EACH32(RD_PUT, (u16 *)cells); }

#define RD_EXTREMES(V)                                                                   \
  RD_INLINE V rd_min_##V(V a, V b) { return (V)rd_select32(b < a, (vi32)b, (vi32)a); }   \
  RD_INLINE V rd_max_##V(V a, V b) { return (V)rd_select32(a < b, (vi32)b, (vi32)a); }
RD_EXTREMES(vi32)
RD_EXTREMES(vu32)

RD_INLINE vu32 rd_popcount32(vu32 v) {
  v -= v >> 1 & 0x55555555;
  v = (v & 0x33333333) + (v >> 2 & 0x33333333);
  return ((v + (v >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

RD_INLINE vu64 rd_popcount64(vu64 v) {
  vu64 halves = (vu64)rd_popcount32((vu32)v);
  return (halves >> 32) + (halves & 0xffffffff);
}
