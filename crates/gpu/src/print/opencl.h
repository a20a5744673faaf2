#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
#define KERNEL(size, resident) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void
#define HELPER static inline
#define GLOBAL __global
#define SHARED __local
#define RESTRICT restrict
#define SHARED_PARAMETER , __local ulong2 *shared_vectors
#define SHARED_DECLARATION __local u8 *shared = (__local u8 *)shared_vectors;
#define LANE get_local_id(0)
#define GROUP get_group_id(0)
#define GROUPS get_num_groups(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SETTLE BARRIER
#define FENCE mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SINGLE(name) name
#define PEEK(word) atomic_or(word, 0u)
#define PEEK64(word) atom_or(word, 0ul)
// Either side of a failure in this launch, the read lets it go on. A race detector has to be told so.
#ifdef RAIDO_RACE_CHECK
#define STOPPED PEEK64(status)
#else
#define STOPPED (*status)
#endif
#define TO_F32 as_float
#define FROM_F32 as_uint
#define TO_F64 as_double
#define FROM_F64 as_ulong
#define ABS(x, word) abs(x)
#define MUL_HI_I64 mul_hi
#define MUL_HI_U64 mul_hi
#define POPCOUNT32 popcount
#define POPCOUNT64 popcount
#define CLZ32 clz
#define CLZ64 clz
#define WIDEN_F16(bits) return vload_half(0, (const half *)&bits)
#define NARROW_F16(x) u16 bits; vstore_half_rte(x, 0, (half *)&bits); return bits
