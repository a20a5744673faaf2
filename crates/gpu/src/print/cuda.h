typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define KERNEL(size, resident) extern "C" __global__ void __launch_bounds__(size, resident)
#define HELPER static __device__ __forceinline__
#define GLOBAL
#define SHARED
#define RESTRICT __restrict__
#define SHARED_PARAMETER
#define SHARED_DECLARATION extern __shared__ __align__(16) u8 shared[];
#define LANE threadIdx.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define BARRIER __syncthreads()
#define SETTLE
#define FENCE __threadfence()
#define SINGLE(name) name##f
#define PEEK(word) (*(word))
#define PEEK64(word) (*(word))
#define STOPPED (*status)
#define TO_F32 __uint_as_float
#define FROM_F32 __float_as_uint
#define TO_F64(bits) __longlong_as_double((i64)(bits))
#define FROM_F64(x) ((u64)__double_as_longlong(x))
#define ABS(x, word) (x < 0 ? 0 - (word)x : (word)x)
#define MUL_HI_I64 __mul64hi
#define MUL_HI_U64 __umul64hi
#define POPCOUNT32 __popc
#define POPCOUNT64 __popcll
#define CLZ32 __clz
#define CLZ64 __clzll
#define tanpi(x) (sinpi(x) / cospi(x))
#define tanpif(x) (sinpif(x) / cospif(x))
#define WIDEN_F16(bits) f32 wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits)); return wide
#define NARROW_F16(x) u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits
