/* The threads of one context, and the table of functions that generated code calls on each. */

/* The code of an error for which the API has no name. */
enum { RD_MISUSE = 1 };

typedef struct {
  int code;
  char *message;
} rd_failure;

typedef struct {
  /* First, so that generated code's pointer to it is a pointer to the whole. */
  rd_worker worker;
  struct rd_team *team;
  rd_failure failure;
  rd_small_spares spares;
} __attribute__((aligned(RD_APART))) rd_member;

typedef struct rd_team {
  rd_pool pool;
  rd_heap heap;
  /* The first is the caller, whose failure is the context's last error. */
  rd_member *members;
  const struct futhark_context_config *config;
} rd_team;

/* Takes the failure's message over, and gives its code. */
static int rd_record(rd_member *member, rd_failure failure) {
  free(member->failure.message);
  member->failure = failure;
  return failure.code;
}

__attribute__((format(printf, 3, 4))) static int rd_complain(rd_member *member, int code, const char *format, ...) {
  char *message;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&message, format, arguments) < 0) message = NULL;
  va_end(arguments);
  return rd_record(member, (rd_failure){code, message});
}

static int rd_out_of_memory(rd_member *member, i64 bytes) {
  const int code = FUTHARK_OUT_OF_MEMORY;
  if (bytes < 0) return rd_complain(member, code, "Error: Out of memory: the size of an array overflows\n");
  return rd_complain(member, code, "Error: Out of memory: cannot allocate %lld bytes\n", (long long)bytes);
}

/* On a stack that is not the thread's own, such as a coroutine's, there is no limit to be had. */
static u64 rd_stack_limit(void) {
  static __thread bool is_known;
  static __thread void *lowest;
  static __thread size_t size;
  /* The most that is kept for the frames below the last check. */
  const size_t reserve = 8 << 20;
  pthread_attr_t attributes;
  if (!is_known && !pthread_getattr_np(pthread_self(), &attributes)) {
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
  }
  is_known = true;
  if ((u64)__builtin_frame_address(0) - (u64)lowest >= size) return 0;
  return (u64)lowest + (size / 8 < reserve ? size / 8 : reserve);
}

static rd_buffer *rd_allocate(rd_worker *worker, i64 bytes) {
  rd_member *member = (rd_member *)worker;
  rd_buffer *buffer = rd_take(&member->team->heap, &member->spares, bytes);
  if (!buffer) rd_out_of_memory(member, bytes);
  return buffer;
}

static void rd_free(rd_worker *worker, rd_buffer *buffer) {
  rd_member *member = (rd_member *)worker;
  rd_give_back(&member->team->heap, &member->spares, buffer);
}

typedef struct {
  rd_team *team;
  rd_task task;
  const void *environment;
  /* Guards the lowest chunk that has failed, and its failure. */
  pthread_mutex_t lock;
  u32 failed_chunk;
  rd_failure failure;
} rd_loop;

static bool rd_run_chunk(void *argument, int thread, u32 chunk) {
  rd_loop *loop = argument;
  rd_member *member = &loop->team->members[thread];
  if (thread) member->worker.stack_limit = rd_stack_limit();
  if (!loop->task(&member->worker, loop->environment, chunk)) return true;
  pthread_mutex_lock(&loop->lock);
  if (chunk < loop->failed_chunk) {
    rd_failure higher = loop->failure;
    loop->failed_chunk = chunk;
    loop->failure = member->failure;
    member->failure = higher;
  }
  pthread_mutex_unlock(&loop->lock);
  rd_record(member, (rd_failure){0, NULL});
  return false;
}

static int rd_parallel(rd_worker *worker, rd_task task, const void *environment, i64 chunks) {
  rd_member *member = (rd_member *)worker;
  i64 threads = worker->threads, done = 0;
  if (threads > 1 && chunks > 1) {
    rd_loop loop = {member->team, task, environment, PTHREAD_MUTEX_INITIALIZER, UINT32_MAX, {0, NULL}};
    done = chunks < UINT32_MAX ? chunks : UINT32_MAX;
    worker->threads = 1;
    rd_pool_run(&member->team->pool, (u32)done, rd_run_chunk, &loop);
    worker->threads = threads;
    if (loop.failure.code) return rd_record(member, loop.failure);
  }
  for (; done < chunks; done++)
    if (task(worker, environment, done)) return 1;
  return 0;
}

/* The text is that of an executable. */
static void rd_note_failure(rd_worker *worker, i32 kind, const char *place, const char *message, const i64 *values) {
  rd_failure failure = {kind == RD_OUT_OF_MEMORY ? FUTHARK_OUT_OF_MEMORY : FUTHARK_PROGRAM_ERROR, NULL};
  size_t length;
  FILE *text = open_memstream(&failure.message, &length);
  if (text) {
    fputs("Error: ", text);
    for (const char *at = message; *at; at++) {
      bool is_escape = at[0] == '%' && (at[1] == 'd' || at[1] == '%');
      at += is_escape;
      if (is_escape && *at == 'd') fprintf(text, "%lld", (long long)*values++);
      else fputc(*at, text);
    }
    fprintf(text, "%s%s\n", *place ? "\n  at " : "", place);
    fclose(text);
  }
  rd_record((rd_member *)worker, failure);
}

static i64 rd_tunable(rd_worker *worker, const char *name, i64 fallback) {
  const i64 *value = rd_tuning(((rd_member *)worker)->team->config, name);
  return value ? *value : fallback;
}

/* Taken to be endless where it is not known. A processor with many cores has one such cache for each eight or more. */
static i64 rd_cache_bytes(int threads) {
  FILE *file = fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "r");
  long long kibibytes;
  bool is_known = file && fscanf(file, "%lld", &kibibytes) == 1;
  if (file) fclose(file);
  return is_known ? kibibytes * 1024 * ((threads + 7) / 8) : __INT64_MAX__;
}

static bool rd_team_init(rd_team *team, const struct futhark_context_config *config, int threads) {
  static const rd_runtime table = {rd_allocate, rd_free, rd_parallel, rd_note_failure, rd_tunable};
  static const i32 never = 0;
  team->config = config;
  team->members = rd_zeros_apart(threads * sizeof(rd_member));
  if (!team->members || !rd_pool_init(&team->pool, threads)) {
    free(team->members);
    return false;
  }
  rd_heap_init(&team->heap);
  const i64 cache_bytes = rd_cache_bytes(threads);
  for (int thread = 0; thread < threads; thread++) {
    team->members[thread].worker = (rd_worker){
        .runtime = &table, .cancelled = &never, .threads = thread ? 1 : threads, .cache_bytes = cache_bytes};
    team->members[thread].team = team;
  }
  return true;
}

/* Frees every block that no value holds. */
static void rd_reclaim(rd_team *team) {
  for (int thread = 0; thread < team->pool.threads; thread++)
    memset(&team->members[thread].spares, 0, sizeof(rd_small_spares));
  rd_free_loose(&team->heap);
}

/* Sets the modes of rounding, subnormals and traps, and gives the old ones. New threads inherit them. */
static u32 rd_swap_float_modes(u32 modes) {
#if defined(__x86_64__)
  const u32 raised_flags = 0x3f;
  u32 before;
  __asm__ volatile("stmxcsr %0" : "=m"(before) : : "memory");
  if ((before ^ modes) & ~raised_flags) __asm__ volatile("ldmxcsr %0" : : "m"(modes) : "memory");
  return before;
#else
  return modes;
#endif
}

/* Runs generated code as the caller, and gives the API's code. */
static int rd_enter_code(rd_team *team, rd_entry entry, const rd_value *arguments, rd_value *results) {
  /* Linking anything with -ffast-math makes the whole process flush subnormals to zero. */
  const u32 standard_modes = 0x1f80;
  rd_member *caller = team->members;
  caller->worker.stack_limit = rd_stack_limit();
  u32 modes = rd_swap_float_modes(standard_modes);
  bool has_failed = entry(&caller->worker, arguments, results);
  rd_swap_float_modes(modes);
  return has_failed ? caller->failure.code : 0;
}

static void rd_team_destroy(rd_team *team) {
  rd_pool_destroy(&team->pool);
  rd_heap_destroy(&team->heap);
  free(team->members->failure.message);
  free(team->members);
}
