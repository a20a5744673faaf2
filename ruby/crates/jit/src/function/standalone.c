/* The runtime of a function that stands alone: one thread, the C library's memory, and no report of why it failed.
   Each call remembers its buffers, because failing code frees none. */

int posix_memalign(void **, __SIZE_TYPE__, __SIZE_TYPE__);
void free(void *);

typedef struct rd_kept {
  rd_buffer buffer;
  struct rd_kept *next, **link;
} rd_kept;

typedef struct {
  rd_worker worker;
  rd_kept *buffers;
} rd_caller;

static rd_buffer *rd_alone_allocate(rd_worker *worker, i64 bytes) {
  void *memory;
  if (bytes < 0 || posix_memalign(&memory, RD_CELLS, (u64)bytes + 2 * RD_CELLS)) return 0;
  rd_kept *kept = memory, **first = &((rd_caller *)worker)->buffers;
  *kept = (rd_kept){{1}, *first, first};
  if (kept->next) kept->next->link = &kept->next;
  *first = kept;
  return &kept->buffer;
}

static void rd_alone_free(rd_worker *worker, rd_buffer *buffer) {
  rd_kept *kept = (rd_kept *)buffer;
  *kept->link = kept->next;
  if (kept->next) kept->next->link = kept->link;
  free(kept);
}

static int rd_alone_parallel(rd_worker *worker, rd_task task, const void *environment, i64 chunks) {
  for (i64 chunk = 0; chunk < chunks; chunk++)
    if (task(worker, environment, chunk)) return 1;
  return 0;
}

static void rd_alone_fail(rd_worker *worker, i32 kind, const char *place, const char *message, const i64 *values) {}

static i64 rd_alone_tunable(rd_worker *worker, const char *name, i64 fallback) { return fallback; }

/* Returns non-zero if the function fails. */
static int rd_alone_call(const rd_value *arguments) {
  static const rd_runtime runtime = {rd_alone_allocate, rd_alone_free, rd_alone_parallel, rd_alone_fail,
                                     rd_alone_tunable};
  static const i32 never = 0;
  rd_caller caller = {{&runtime, &never, 0, 1}, 0};
  int failed = rd_entry_0(&caller.worker, arguments, 0);
  while (caller.buffers) rd_alone_free(&caller.worker, &caller.buffers->buffer);
  return failed;
}
