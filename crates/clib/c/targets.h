/* Which forms of the program are compiled, where it has one for each target. The compiler's own flags rule out
   those for lesser processors. */

#if !defined(__x86_64__)
#define RD_WITH_portable
#elif defined(__AVX512F__) && defined(__AVX512VL__) && defined(__AVX512DQ__) && defined(__AVX512BW__)
#define RD_WITH_avx512
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__) && defined(__BMI2__)
#define RD_WITH_avx512
#define RD_WITH_avx2
#else
#define RD_WITH_avx512
#define RD_WITH_avx2
#define RD_WITH_portable
#endif
