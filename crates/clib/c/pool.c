/* The threads that share the chunks of a parallel loop with its caller.

   Each has a contiguous share of the chunks, the same one whenever the count is the same, so that a time-stepping loop
   finds its data in its own cache. It takes chunks from the front of that share, and then from the back of the others.
   A thread reads the job only after claiming a chunk, so the caller waits only for chunks that have started. */

enum {
  RD_MOST_THREADS = 1024,
  /* Recursive functions run on these stacks. Only what they touch costs memory. */
  RD_STACK_BYTES = 256 << 20,
  /* Some tens of microseconds. */
  RD_SPINS = 1500,
  /* Keeps what one thread writes off the cache lines that others poll. */
  RD_APART = 128
};

/* A count that threads can wait on. */
typedef struct {
  u32 count, sleepers;
  pthread_mutex_t lock;
  pthread_cond_t raised;
} __attribute__((aligned(RD_APART))) rd_signal;

/* Runs a chunk on the thread of that number, which is zero for the caller, and says whether it has succeeded. */
typedef bool (*rd_job)(void *argument, int thread, u32 chunk);

typedef struct {
  /* The first unclaimed chunk in the low half, and the end in the high half. */
  u64 chunks;
  struct rd_pool *pool;
  pthread_t thread;
} __attribute__((aligned(RD_APART))) rd_share;

typedef struct rd_pool {
  rd_signal posted, finished;
  u32 unfinished;
  rd_job job __attribute__((aligned(RD_APART)));
  void *argument;
  rd_share *shares;
  /* Both count the caller, but none is running before the first loop. */
  int threads, running;
  int spins;
  bool is_closing;
} rd_pool;

/* Those that the process may run on, or as many as its container's share of time comes to. */
static int rd_processors(void) {
  cpu_set_t allowed;
  int count = sched_getaffinity(0, sizeof allowed, &allowed) ? RD_MOST_THREADS : CPU_COUNT(&allowed);
  FILE *file = fopen("/sys/fs/cgroup/cpu.max", "r");
  long long quota, period;
  bool is_rationed = file && fscanf(file, "%lld %lld", &quota, &period) == 2 && quota < count * period;
  if (file) fclose(file);
  return !is_rationed ? count : quota < period ? 1 : (int)(quota / period);
}

static void *rd_zeros_apart(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, RD_APART, bytes) ? NULL : memset(memory, 0, bytes);
}

static void rd_signal_init(rd_signal *signal) {
  signal->count = signal->sleepers = 0;
  pthread_mutex_init(&signal->lock, NULL);
  pthread_cond_init(&signal->raised, NULL);
}

static u32 rd_count(rd_signal *signal) { return __atomic_load_n(&signal->count, __ATOMIC_SEQ_CST); }

static void rd_raise(rd_signal *signal) {
  __atomic_add_fetch(&signal->count, 1, __ATOMIC_SEQ_CST);
  if (!__atomic_load_n(&signal->sleepers, __ATOMIC_SEQ_CST)) return;
  /* A sleeper that has seen the old count holds the lock until it waits. */
  pthread_mutex_lock(&signal->lock);
  pthread_mutex_unlock(&signal->lock);
  pthread_cond_broadcast(&signal->raised);
}

/* Waits until the count is no longer `seen`. */
static void rd_await(rd_signal *signal, u32 seen, int spins) {
  for (; spins > 0; spins--) {
    if (rd_count(signal) != seen) return;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  pthread_mutex_lock(&signal->lock);
  __atomic_add_fetch(&signal->sleepers, 1, __ATOMIC_SEQ_CST);
  while (rd_count(signal) == seen) pthread_cond_wait(&signal->raised, &signal->lock);
  __atomic_sub_fetch(&signal->sleepers, 1, __ATOMIC_SEQ_CST);
  pthread_mutex_unlock(&signal->lock);
}

static bool rd_exchange(rd_share *share, u64 *chunks, u32 first, u32 end) {
  u64 rest = (u64)end << 32 | first;
  return __atomic_compare_exchange_n(&share->chunks, chunks, rest, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static bool rd_claim(rd_share *share, bool from_front, u32 *chunk) {
  for (u64 chunks = __atomic_load_n(&share->chunks, __ATOMIC_RELAXED);;) {
    u32 first = (u32)chunks, end = chunks >> 32;
    if (first == end) return false;
    *chunk = from_front ? first++ : --end;
    if (rd_exchange(share, &chunks, first, end)) return true;
  }
}

/* Drops the unclaimed chunks from `limit` on, and counts them. */
static u32 rd_cut_off(rd_share *share, u32 limit) {
  for (u64 chunks = __atomic_load_n(&share->chunks, __ATOMIC_RELAXED);;) {
    u32 first = (u32)chunks, end = chunks >> 32, cut = limit < first ? first : limit;
    if (cut >= end) return 0;
    if (rd_exchange(share, &chunks, first, cut)) return end - cut;
  }
}

/* Runs chunks until none is left to claim. */
static void rd_work(rd_pool *pool, int thread) {
  bool has_failed = false;
  for (int step = 0; step < pool->threads; step++) {
    rd_share *share = &pool->shares[(thread + step) % pool->threads];
    u32 done = 0;
    /* After a failure the lowest chunks come first, since a failure there spares all the others. */
    for (u32 chunk; rd_claim(share, step == 0 || has_failed, &chunk); done++) {
      if (pool->job(pool->argument, thread, chunk)) continue;
      has_failed = true;
      for (int other = 0; other < pool->threads; other++) done += rd_cut_off(&pool->shares[other], chunk);
    }
    if (done && !__atomic_sub_fetch(&pool->unfinished, done, __ATOMIC_SEQ_CST)) {
      rd_raise(&pool->finished);
      return;
    }
  }
}

static void *rd_serve(void *own) {
  rd_share *share = own;
  rd_pool *pool = share->pool;
  for (u32 seen = 0;;) {
    rd_await(&pool->posted, seen, pool->spins);
    seen = rd_count(&pool->posted);
    if (__atomic_load_n(&pool->is_closing, __ATOMIC_SEQ_CST)) return NULL;
    rd_work(pool, (int)(share - pool->shares));
  }
}

/* The others take the share of a thread that the system refuses. Signals are left to the user's own threads. */
static void rd_start_threads(rd_pool *pool) {
  pthread_attr_t attributes;
  sigset_t all, before;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, RD_STACK_BYTES);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pool->running = 1; pool->running < pool->threads; pool->running++) {
    rd_share *share = &pool->shares[pool->running];
    share->pool = pool;
    if (pthread_create(&share->thread, &attributes, rd_serve, share)) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

/* Also for the child of a fork, where the threads are gone and may have left a signal locked. */
static void rd_pool_reset(rd_pool *pool) {
  pool->running = 0;
  rd_signal_init(&pool->posted);
  rd_signal_init(&pool->finished);
}

static bool rd_pool_init(rd_pool *pool, int threads) {
  pool->threads = threads;
  /* With more threads than processors, a spinner may be keeping out the thread that it waits for. */
  pool->spins = threads <= rd_processors() ? RD_SPINS : 0;
  rd_pool_reset(pool);
  return (pool->shares = rd_zeros_apart(threads * sizeof(rd_share))) != NULL;
}

/* After a failure the higher chunks are dropped, but the lower ones still run, since one of them may fail too. */
static void rd_pool_run(rd_pool *pool, u32 chunks, rd_job job, void *argument) {
  if (!pool->running) rd_start_threads(pool);
  u32 finished = rd_count(&pool->finished);
  pool->job = job;
  pool->argument = argument;
  __atomic_store_n(&pool->unfinished, chunks, __ATOMIC_RELAXED);
  u64 first = 0, threads = pool->threads;
  for (u64 thread = 0; thread < threads; thread++) {
    u64 end = ((thread + 1) * chunks + threads - 1) / threads;
    __atomic_store_n(&pool->shares[thread].chunks, end << 32 | first, __ATOMIC_RELEASE);
    first = end;
  }
  rd_raise(&pool->posted);
  rd_work(pool, 0);
  rd_await(&pool->finished, finished, pool->spins);
}

static void rd_pool_destroy(rd_pool *pool) {
  __atomic_store_n(&pool->is_closing, true, __ATOMIC_SEQ_CST);
  rd_raise(&pool->posted);
  for (int thread = 1; thread < pool->running; thread++) pthread_join(pool->shares[thread].thread, NULL);
  free(pool->shares);
}
