/* Contexts: their lifetime, lock, errors, log and report. Every operation has ended when its function returns. */

typedef struct {
  /* In JSON. */
  const char *name;
  i64 nanoseconds;
} rd_event;

struct futhark_context {
  rd_team team;
  /* Held for the length of each operation. */
  pthread_mutex_t lock;
  /* What the back end runs entry points with, or null if it could not start. */
  void *engine;
  FILE *log;
  bool is_paused;
  rd_event *events;
  size_t event_count, event_room;
  struct futhark_context *next;
};

/* The back end, and the checks of the program's top-level constants. */
static int rd_start_engine(struct futhark_context *ctx);
static int rd_run_engine(struct futhark_context *ctx, int entry, int count, const rd_value *arguments,
                         rd_value *results);
static void rd_stop_engine(struct futhark_context *ctx);
static const rd_entry *rd_constant_checks(void);

static int rd_unlock(struct futhark_context *ctx, int code) {
  pthread_mutex_unlock(&ctx->lock);
  return code;
}

/* Evaluates an operation, and gives its code. */
#define rd_locked(ctx, operation) (pthread_mutex_lock(&(ctx)->lock), rd_unlock(ctx, operation))

static rd_member *rd_caller(struct futhark_context *ctx) { return ctx->team.members; }

#define rd_refuse(ctx, code, format, ...) rd_complain(rd_caller(ctx), code, "Error: " format "\n", __VA_ARGS__)

static bool rd_is_logging(const struct futhark_context *ctx) {
  return ctx->log && (ctx->team.config->is_logging || ctx->team.config->is_debugging);
}

/* Only the forking thread lives on in a child. It holds every context across the fork, so that each is whole. */

static pthread_mutex_t rd_contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static struct futhark_context *rd_contexts;

static void rd_before_fork(void) {
  pthread_mutex_lock(&rd_contexts_lock);
  for (struct futhark_context *ctx = rd_contexts; ctx; ctx = ctx->next) pthread_mutex_lock(&ctx->lock);
}

static void rd_after_fork(void) {
  for (struct futhark_context *ctx = rd_contexts; ctx; ctx = ctx->next) pthread_mutex_unlock(&ctx->lock);
  pthread_mutex_unlock(&rd_contexts_lock);
}

static void rd_after_fork_in_child(void) {
  for (struct futhark_context *ctx = rd_contexts; ctx; ctx = ctx->next) rd_pool_reset(&ctx->team.pool);
  rd_after_fork();
}

static void rd_watch_forks(void) { pthread_atfork(rd_before_fork, rd_after_fork, rd_after_fork_in_child); }

static void rd_register(struct futhark_context *ctx) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, rd_watch_forks);
  pthread_mutex_lock(&rd_contexts_lock);
  ctx->next = rd_contexts;
  rd_contexts = ctx;
  pthread_mutex_unlock(&rd_contexts_lock);
}

static void rd_unregister(struct futhark_context *ctx) {
  pthread_mutex_lock(&rd_contexts_lock);
  struct futhark_context **link = &rd_contexts;
  while (*link != ctx) link = &(*link)->next;
  *link = ctx->next;
  pthread_mutex_unlock(&rd_contexts_lock);
}

/* Negative where RAIDO_THREADS is no count. */
static long rd_thread_count(const struct futhark_context_config *cfg) {
#ifdef FUTHARK_BACKEND_c
  (void)cfg;
  return 1;
#else
  if (cfg->threads > 0) return cfg->threads;
  char *text = getenv("RAIDO_THREADS"), *rest = text;
  long threads = text ? strtol(text, &rest, 10) : 0;
  if (rest && rest[strspn(rest, " \t\r\n")]) return -1;
  return threads ? threads : rd_processors();
#endif
}

static int rd_start(struct futhark_context *ctx) {
  int code = rd_start_engine(ctx);
  for (const rd_entry *check = rd_constant_checks(); !code && *check; check++)
    code = rd_enter_code(&ctx->team, *check, NULL, NULL);
  rd_reclaim(&ctx->team);
  return code;
}

struct futhark_context *futhark_context_new(struct futhark_context_config *cfg) {
  long threads = rd_thread_count(cfg);
  bool is_possible = threads > 0 && threads <= RD_MOST_THREADS;
  struct futhark_context *ctx = rd_zeros_apart(sizeof *ctx);
  if (!ctx || !rd_team_init(&ctx->team, cfg, is_possible ? (int)threads : 1)) {
    free(ctx);
    return NULL;
  }
  pthread_mutex_init(&ctx->lock, NULL);
  ctx->log = stderr;
  if (is_possible) rd_start(ctx);
  else if (threads < 0) rd_refuse(ctx, RD_MISUSE, "RAIDO_THREADS is `%s`, which is no count", getenv("RAIDO_THREADS"));
  else rd_refuse(ctx, RD_MISUSE, "%ld threads are asked for, but the most is %d", threads, RD_MOST_THREADS);
  rd_register(ctx);
  return ctx;
}

void futhark_context_free(struct futhark_context *ctx) {
  if (!ctx) return;
  rd_unregister(ctx);
  if (ctx->engine) rd_stop_engine(ctx);
  rd_team_destroy(&ctx->team);
  pthread_mutex_destroy(&ctx->lock);
  free(ctx->events);
  free(ctx);
}

char *futhark_context_get_error(struct futhark_context *ctx) {
  if (!ctx) return strdup("Error: Out of memory: cannot make a context\n");
  pthread_mutex_lock(&ctx->lock);
  char *message = rd_caller(ctx)->failure.message;
  rd_caller(ctx)->failure.message = NULL;
  pthread_mutex_unlock(&ctx->lock);
  return message;
}

int futhark_context_sync(struct futhark_context *ctx) { return rd_locked(ctx, 0); }

int futhark_context_clear_caches(struct futhark_context *ctx) { return rd_locked(ctx, (rd_reclaim(&ctx->team), 0)); }

void futhark_context_set_logging_file(struct futhark_context *ctx, FILE *file) { rd_locked(ctx, (ctx->log = file, 0)); }

void futhark_context_pause_profiling(struct futhark_context *ctx) { rd_locked(ctx, ctx->is_paused = true); }

void futhark_context_unpause_profiling(struct futhark_context *ctx) { rd_locked(ctx, ctx->is_paused = false); }

static bool rd_is_profiling(const struct futhark_context *ctx) {
  return !ctx->is_paused && (ctx->team.config->is_profiling || ctx->team.config->is_debugging);
}

/* An event for which there is no memory is left out. */
static void rd_add_event(struct futhark_context *ctx, rd_event event) {
  if (ctx->event_count == ctx->event_room) {
    size_t room = 2 * ctx->event_room + 16;
    rd_event *events = realloc(ctx->events, room * sizeof event);
    if (!events) return;
    ctx->events = events;
    ctx->event_room = room;
  }
  ctx->events[ctx->event_count++] = event;
}

/* The calls since the last report lie end to end. Times are in microseconds, printed so that no locale alters them. */
static int rd_write_report(struct futhark_context *ctx, FILE *json) {
  fprintf(json, "{\"memory\":{\"default space\":%lld},\"events\":[", (long long)ctx->team.heap.peak_bytes);
  long long start = 0;
  for (size_t i = 0; i < ctx->event_count; i++) {
    long long took = ctx->events[i].nanoseconds;
    fprintf(json, "%s{\"name\":%s,\"provenance\":\"\",\"details\":{},", i ? "," : "", ctx->events[i].name);
    fprintf(json, "\"start\":%lld,\"end\":%lld,", start / 1000, (start + took) / 1000);
    fprintf(json, "\"duration\":%lld.%03lld}", took / 1000, took % 1000);
    start += took;
  }
  ctx->event_count = 0;
  return fputs("]}", json) < 0 || ferror(json);
}

char *futhark_context_report(struct futhark_context *ctx) {
  char *report = NULL;
  size_t length;
  FILE *json = open_memstream(&report, &length);
  if (!json) return NULL;
  int code = rd_locked(ctx, rd_write_report(ctx, json));
  if (!fclose(json) && !code) return report;
  free(report);
  return NULL;
}
