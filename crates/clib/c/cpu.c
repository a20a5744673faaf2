/* The back ends c and multicore: they run the fastest form of the program that this processor can. */

#if defined(__x86_64__)
/* `registers` are the bits of XCR0 for those that the system must save, and `features` those of CPUID's leaf 7. */
static bool rd_processor_has(u32 registers, u32 features) {
  const u32 basics = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT;
  u32 a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & registers) != registers) return false;
  features |= bit_AVX2 | bit_BMI | bit_BMI2;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & features) == features;
}
#endif

static int rd_start_engine(struct futhark_context *ctx) {
  const struct {
    const char *target;
    const rd_entry *entries;
    bool runs_here;
  } forms[] = {
#ifdef RD_WITH_avx512
    {"avx512", rd_avx512_entries, rd_processor_has(0xe6, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW)},
#endif
#ifdef RD_WITH_avx2
    {"avx2", rd_avx2_entries, rd_processor_has(0x06, 0)},
#endif
#ifdef RD_WITH_portable
    {"portable", rd_portable_entries, true},
#endif
  };
  const char *wanted = getenv("RAIDO_TARGET"), *lacked = NULL;
  for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
    if (wanted && *wanted && strcmp(wanted, forms[i].target)) continue;
    lacked = forms[i].target;
    if (!forms[i].runs_here) continue;
    ctx->engine = (void *)forms[i].entries;
    if (rd_is_logging(ctx)) fprintf(ctx->log, "Target: %s. Threads: %d.\n", forms[i].target, ctx->team.pool.threads);
    return 0;
  }
  if (lacked) return rd_refuse(ctx, RD_MISUSE, "the program is compiled for %s, which this processor lacks", lacked);
  return rd_refuse(ctx, RD_MISUSE, "RAIDO_TARGET is `%s`, for which the program is not compiled", wanted);
}

static int rd_run_engine(struct futhark_context *ctx, int entry, int count, const rd_value *arguments,
                         rd_value *results) {
  (void)count;
  return rd_enter_code(&ctx->team, ((const rd_entry *)ctx->engine)[entry], arguments, results);
}

static void rd_stop_engine(struct futhark_context *ctx) { (void)ctx; }
