/* How generated code reaches memory, threads and errors. It needs no other header. */

typedef __INT8_TYPE__ i8;
typedef __INT16_TYPE__ i16;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef float f32;
typedef double f64;

/* The header of an allocation. Its cells start RD_CELLS bytes on, aligned to as many,
   and 64 bytes after them can be read. A borrowed argument may have no such margin.
   The count is not atomic: only the thread that holds a reference touches it, and
   the tasks of a parallel loop borrow outer arrays without one. */
typedef struct rd_buffer {
  i64 references;
} rd_buffer;
#define RD_CELLS 64

typedef struct rd_worker rd_worker;

/* Runs one chunk of a parallel loop. Like every generated function, it returns
   zero, or else non-zero once an error has been recorded. */
typedef int (*rd_task)(rd_worker *, const void *environment, i64 chunk);

/* Why a call failed. The first five follow the order of the IR's kinds of check. */
enum {
  RD_BOUNDS,
  RD_ZERO_DIVISOR,
  RD_SHAPE,
  RD_DOMAIN,
  RD_ASSERTION,
  RD_OUT_OF_MEMORY,
  RD_STACK_EXHAUSTED,
  RD_CANCELLED
};

typedef struct rd_runtime {
  /* A buffer with one reference. For a negative size, which stands for an overflow, or when
     memory has run out, it records the error and returns null. Failing code frees nothing:
     the runtime reclaims whatever a failed call has allocated. */
  rd_buffer *(*allocate)(rd_worker *, i64 bytes);
  /* Takes back a buffer that has no reference left, from any thread. */
  void (*free)(rd_worker *, rd_buffer *);
  /* Runs the task for each chunk below `chunks`, and returns when all have ended. Where some
     fail, the error is that of the lowest. Within a task, it runs them in order by itself;
     but a lone chunk is simply called, and its own loops may use the threads. */
  int (*parallel)(rd_worker *, rd_task, const void *environment, i64 chunks);
  /* Records an error. In `message`, "%d" is the next of `values` and "%%" a percent sign.
     `place` is "file:line:column", or empty. */
  void (*fail)(rd_worker *, i32 kind, const char *place, const char *message, const i64 *values);
  /* The value that the host has set for a tuning parameter, or else `fallback`. */
  i64 (*tunable)(rd_worker *, const char *name, i64 fallback);
} rd_runtime;

/* The part of a thread's state that generated code reads. */
struct rd_worker {
  const rd_runtime *runtime;
  /* Long loops poll this, and fail with RD_CANCELLED once it is not zero. */
  const volatile i32 *cancelled;
  /* A recursive function fails with RD_STACK_EXHAUSTED when its frame lies below this address. */
  u64 stack_limit;
  /* How many threads `parallel` would use from here: 1 within a task that has siblings. */
  i64 threads;
  /* The size of the last level of cache, over all threads. */
  i64 cache_bytes;
};

/* An argument or result of an entry point: a scalar in the low bits of `bits`, or a row-major array.
   An argument with an `owner` hands that reference over, and one without is borrowed and never
   written. A result array always has an `owner`, whose reference the host takes; `cells` lies
   anywhere within it, and several results may share one owner. */
typedef struct rd_value {
  u64 bits;
  void *cells;
  rd_buffer *owner;
  i64 shape[16];
} rd_value;

/* Entry point N of a program is the symbol rd_entry_N. */
typedef int (*rd_entry)(rd_worker *, const rd_value *arguments, rd_value *results);
