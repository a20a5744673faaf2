/* Configurations, and the tuning parameters in `rd_tuning_names`, which ends with null. */

enum { RD_TUNING_PARAMS = sizeof rd_tuning_names / sizeof *rd_tuning_names - 1 };

struct futhark_context_config {
  bool is_debugging, is_profiling, is_logging;
  int threads;
  struct {
    bool is_set;
    i64 value;
  } tuning[RD_TUNING_PARAMS + 1];
  /* For a GPU. Each is null or zero unless it is set. */
  char *device, *platform, *compiler_options;
  int group_size, groups;
};

/* Its number, or -1. */
static int rd_find_tuning_param(const char *name) {
  for (int i = 0; name && rd_tuning_names[i]; i++)
    if (!strcmp(rd_tuning_names[i], name)) return i;
  return -1;
}

/* Null for a parameter that is not set. */
static const i64 *rd_tuning(const struct futhark_context_config *cfg, const char *name) {
  int i = rd_find_tuning_param(name);
  return i >= 0 && cfg->tuning[i].is_set ? &cfg->tuning[i].value : NULL;
}

struct futhark_context_config *futhark_context_config_new(void) {
  return calloc(1, sizeof(struct futhark_context_config));
}

void futhark_context_config_free(struct futhark_context_config *cfg) {
  if (!cfg) return;
  free(cfg->device);
  free(cfg->platform);
  free(cfg->compiler_options);
  free(cfg);
}

void futhark_context_config_set_debugging(struct futhark_context_config *cfg, int flag) { cfg->is_debugging = flag; }

void futhark_context_config_set_profiling(struct futhark_context_config *cfg, int flag) { cfg->is_profiling = flag; }

void futhark_context_config_set_logging(struct futhark_context_config *cfg, int flag) { cfg->is_logging = flag; }

/* The CPU's code is in this file, and a GPU's kernels are in Raido's own cache. */
void futhark_context_config_set_cache_file(struct futhark_context_config *cfg, const char *path) {
  (void)cfg, (void)path;
}

#ifdef FUTHARK_BACKEND_multicore
void futhark_context_config_set_num_threads(struct futhark_context_config *cfg, int count) { cfg->threads = count; }
#endif

int futhark_context_config_set_tuning_param(struct futhark_context_config *cfg, const char *name, size_t value) {
  int i = rd_find_tuning_param(name);
  if (i < 0) return 1;
  cfg->tuning[i].is_set = true;
  cfg->tuning[i].value = (i64)value;
  return 0;
}

int futhark_get_tuning_param_count(void) { return RD_TUNING_PARAMS; }

const char *futhark_get_tuning_param_name(int i) { return i >= 0 && i < RD_TUNING_PARAMS ? rd_tuning_names[i] : NULL; }

/* All come from #[param]. */
const char *futhark_get_tuning_param_class(int i) { return futhark_get_tuning_param_name(i) ? "user" : NULL; }
