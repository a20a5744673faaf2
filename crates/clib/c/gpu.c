/* The back ends cuda and opencl: Raido's shared library runs `rd_gpu_program`, on values in the host's memory.

   It is loaded when a context is made, so that this file links as one for the CPU does. It is never unloaded, since
   the drivers' threads outlive a context. */

#include <dlfcn.h>

#define RD_GPU_LIBRARY "libraido_clib_gpu.so"

/* The first two are the same in every version. Each function that gives an int gives the API's code. */
typedef struct {
  struct futhark_context *ctx;
  int (*fail)(struct futhark_context *, int code, const char *message);
  int (*copy_cells)(struct futhark_context *, rd_value *result, const void *cells, size_t bytes);
  /* Null for a parameter that is not set. */
  const i64 *(*tuning)(struct futhark_context *, const char *name);
} rd_gpu_host;

typedef struct {
  const char *api, *program, *platform, *device, *compiler_options;
  int group_size, groups, threads;
} rd_gpu_setup;

typedef struct {
  int (*open)(const char *version, const rd_gpu_host *, const rd_gpu_setup *, void **instance);
  int (*call)(void *instance, const rd_gpu_host *, int entry, const rd_value *arguments, rd_value *results);
  void (*close)(void *instance);
  rd_gpu_host host;
  void *instance;
} rd_gpu;

static int rd_gpu_fail(struct futhark_context *ctx, int code, const char *message) {
  return rd_complain(rd_caller(ctx), code, "%s\n", message);
}

static int rd_gpu_copy_cells(struct futhark_context *ctx, rd_value *result, const void *cells, size_t bytes) {
  if (!(result->owner = rd_allocate(&rd_caller(ctx)->worker, bytes))) return FUTHARK_OUT_OF_MEMORY;
  result->cells = rd_cells_of(result->owner);
  rd_copy(result->cells, cells, bytes);
  return 0;
}

static const i64 *rd_gpu_tuning(struct futhark_context *ctx, const char *name) {
  return rd_tuning(ctx->team.config, name);
}

/* ISO C has no cast from dlsym's result to a function pointer. */
static bool rd_bind(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address;
}

static int rd_start_engine(struct futhark_context *ctx) {
  rd_gpu gpu = {.host = {ctx, rd_gpu_fail, rd_gpu_copy_cells, rd_gpu_tuning}};
  void *library = dlopen(RD_GPU_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (!library || !rd_bind(library, "raido_gpu_open", &gpu.open) || !rd_bind(library, "raido_gpu_call", &gpu.call) ||
      !rd_bind(library, "raido_gpu_close", &gpu.close))
    return rd_refuse(ctx, RD_MISUSE, "the back end " RD_GPU_API " needs Raido's " RD_GPU_LIBRARY
                     " on the loader's path, such as LD_LIBRARY_PATH: %s", dlerror());
  const struct futhark_context_config *cfg = ctx->team.config;
  rd_gpu_setup setup = {.api = RD_GPU_API,
                        .program = rd_gpu_program,
                        .platform = cfg->platform,
                        .device = cfg->device,
                        .compiler_options = cfg->compiler_options,
                        .group_size = cfg->group_size,
                        .groups = cfg->groups,
                        .threads = ctx->team.pool.threads};
  int code = gpu.open(RD_VERSION, &gpu.host, &setup, &gpu.instance);
  if (code) return code;
  if (!(ctx->engine = malloc(sizeof gpu))) {
    gpu.close(gpu.instance);
    return rd_out_of_memory(rd_caller(ctx), sizeof gpu);
  }
  memcpy(ctx->engine, &gpu, sizeof gpu);
  return 0;
}

static int rd_run_engine(struct futhark_context *ctx, int entry, int count, const rd_value *arguments,
                         rd_value *results) {
  rd_gpu *gpu = ctx->engine;
  int code = gpu->call(gpu->instance, &gpu->host, entry, arguments, results);
  for (int i = 0; i < count; i++)
    if (arguments[i].owner && !--arguments[i].owner->references) rd_free(&rd_caller(ctx)->worker, arguments[i].owner);
  return code;
}

static void rd_stop_engine(struct futhark_context *ctx) {
  rd_gpu *gpu = ctx->engine;
  gpu->close(gpu->instance);
  free(gpu);
}

static void rd_replace_text(char **text, const char *replacement) {
  free(*text);
  *text = replacement ? strdup(replacement) : NULL;
}

void futhark_context_config_set_device(struct futhark_context_config *cfg, const char *name) {
  rd_replace_text(&cfg->device, name);
}

void futhark_context_config_set_platform(struct futhark_context_config *cfg, const char *name) {
  rd_replace_text(&cfg->platform, name);
}

/* Without memory for it, the option is left out. */
void futhark_context_config_add_build_option(struct futhark_context_config *cfg, const char *option) {
  char *options;
  if (!option || asprintf(&options, "%s%s\n", cfg->compiler_options ? cfg->compiler_options : "", option) < 0) return;
  free(cfg->compiler_options);
  cfg->compiler_options = options;
}

void futhark_context_config_add_nvrtc_option(struct futhark_context_config *cfg, const char *option) {
  futhark_context_config_add_build_option(cfg, option);
}

void futhark_context_config_set_default_thread_block_size(struct futhark_context_config *cfg, int size) {
  cfg->group_size = size;
}

void futhark_context_config_set_default_group_size(struct futhark_context_config *cfg, int size) {
  cfg->group_size = size;
}

void futhark_context_config_set_default_grid_size(struct futhark_context_config *cfg, int count) {
  cfg->groups = count;
}

void futhark_context_config_set_default_num_groups(struct futhark_context_config *cfg, int count) {
  cfg->groups = count;
}

void futhark_context_config_set_default_tile_size(struct futhark_context_config *cfg, int size) {
  (void)cfg, (void)size;
}

void futhark_context_config_set_unified_memory(struct futhark_context_config *cfg, int flag) { (void)cfg, (void)flag; }
