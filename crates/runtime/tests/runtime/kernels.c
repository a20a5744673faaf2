/* Hand-written stand-ins for generated code, one for each promise of the runtime. */

#define ENTRY(number) int rd_entry_##number(rd_worker *w, const rd_value *arguments, rd_value *results)
#define ARGUMENT(index) ((i64)arguments[index].bits)

static i64 *cells(rd_buffer *buffer) { return (i64 *)((char *)buffer + RD_CELLS); }

static void give(rd_value *result, rd_buffer *owner, i64 *first, i64 length) {
  result->owner = owner;
  result->cells = first;
  result->shape[0] = length;
}

/* squares(n): one chunk for each cell, through a nested loop. */
static int square(rd_worker *w, const void *cell, i64 chunk) {
  if (chunk == 2) *(i64 *)cell *= *(i64 *)cell;
  return 0;
}
static int fill(rd_worker *w, const void *out, i64 chunk) {
  ((i64 *)out)[chunk] = chunk;
  return w->runtime->parallel(w, square, (i64 *)out + chunk, 3);
}
ENTRY(0) {
  rd_buffer *out = w->runtime->allocate(w, ARGUMENT(0) * 8);
  if (!out || w->runtime->parallel(w, fill, cells(out), ARGUMENT(0))) return 1;
  give(results, out, cells(out), ARGUMENT(0));
  return 0;
}

/* failing(first): every chunk from `first` on fails, holding on to address space. */
static int fail_from(rd_worker *w, const void *first, i64 chunk) {
  if (chunk < *(i64 *)first) return 0;
  if (!w->runtime->allocate(w, 100 << 20) || !w->runtime->allocate(w, 100)) return 1;
  w->runtime->fail(w, RD_BOUNDS, "a.fut:1:2", "chunk %d of %d is 100%% wrong", (i64[]){chunk, 1000});
  return 1;
}
ENTRY(1) { return w->runtime->parallel(w, fail_from, &arguments[0].bits, 1000); }

/* halves(xs): adds one in place if it may, and returns both halves of one buffer. */
ENTRY(2) {
  i64 length = arguments[0].shape[0], *in = arguments[0].cells, *out = in;
  rd_buffer *owner = arguments[0].owner;
  if (!owner) {
    if (!(owner = w->runtime->allocate(w, length * 8))) return 1;
    out = cells(owner);
  }
  for (i64 i = 0; i < length; i++) out[i] = in[i] + 1;
  owner->references++;
  give(results, owner, out, length / 2);
  give(results + 1, owner, out + length / 2, length - length / 2);
  return 0;
}

/* relay(rounds, bytes): tasks allocate and fill buffers, which the caller checks and frees. */
typedef struct {
  i64 words;
  rd_buffer *made[16];
} relay;
static int produce(rd_worker *w, const void *environment, i64 chunk) {
  relay *shared = (relay *)environment;
  if (!(shared->made[chunk] = w->runtime->allocate(w, shared->words * 8))) return 1;
  for (i64 i = 0; i < shared->words; i++) cells(shared->made[chunk])[i] = chunk;
  return 0;
}
ENTRY(3) {
  relay shared = {ARGUMENT(1) / 8};
  results->bits = 0;
  for (i64 round = 0; round < ARGUMENT(0); round++) {
    if (w->runtime->parallel(w, produce, &shared, 16)) return 1;
    for (int chunk = 0; chunk < 16; chunk++) {
      i64 *made = cells(shared.made[chunk]);
      (void)((volatile i64 *)made)[shared.words + 7];
      results->bits += (u64)made % RD_CELLS == 0 && made[0] == chunk && made[shared.words - 1] == chunk;
      w->runtime->free(w, shared.made[chunk]);
    }
  }
  return 0;
}

/* endless(): polls until it is cancelled. */
static int poll(rd_worker *w, const void *environment, i64 chunk) {
  while (!*w->cancelled) {}
  w->runtime->fail(w, RD_CANCELLED, "", "Cancelled", 0);
  return 1;
}
ENTRY(4) { return w->runtime->parallel(w, poll, 0, 1L << 40); }

/* bottomless(): recurses on every thread. */
static int recurse(rd_worker *w, const void *environment, i64 chunk) {
  volatile char frame[1 << 16];
  if ((u64)frame < w->stack_limit) {
    w->runtime->fail(w, RD_STACK_EXHAUSTED, "", "Too deep", 0);
    return 1;
  }
  frame[0] = 0;
  return recurse(w, environment, chunk) + frame[0];
}
ENTRY(5) { return w->runtime->parallel(w, recurse, 0, 4); }

/* tuned(): two tuning parameters, and a call into the maths library. */
ENTRY(6) {
  f64 set = w->runtime->tunable(w, "set", 1), unset = w->runtime->tunable(w, "unset", 10);
  results->bits = __builtin_fmod(set, unset);
  return 0;
}

/* meet(): two chunks that end only once both have started. */
static int wait_for_other(rd_worker *w, const void *arrived, i64 chunk) {
  __atomic_add_fetch((int *)arrived, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n((int *)arrived, __ATOMIC_SEQ_CST) < 2) {}
  return 0;
}
ENTRY(7) {
  int arrived = 0;
  return w->runtime->parallel(w, wait_for_other, &arrived, 2);
}

/* leak(): forgets a buffer. */
ENTRY(8) { return !w->runtime->allocate(w, 8); }
