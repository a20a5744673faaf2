// Measures what all processors together can do: bytes a second at each size of working set, and arithmetic
// operations a second. The argument is the number of threads, and the output is JSON.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX512F__)
#define WIDTH 64
#elif defined(__AVX__)
#define WIDTH 32
#else
#define WIDTH 16
#endif

typedef float f32s __attribute__((vector_size(WIDTH)));
typedef double f64s __attribute__((vector_size(WIDTH)));
typedef long bits __attribute__((vector_size(WIDTH), may_alias));

// CHAINS hides the latency of each operation, and fits in 16 registers.
enum { CHAINS = 12, TRIALS = 5, HUGE_PAGE = 2 << 20, PADDING = 1280 };
static const size_t LEAST_BYTES = 32 << 10, MOST_BYTES = 512 << 20;
static const double TRIAL_SECONDS = 0.01;

// One thread's three arrays, of which the first `length` vectors are in use.
typedef struct {
    f64s *a, *b, *c;
    size_t length;
    volatile double sink;
} Share;

// Does some work, and gives how much.
typedef double Work(Share *);

static double read_all(Share *share) {
    const bits *a = (bits *)share->a, *b = (bits *)share->b, *c = (bits *)share->c;
    bits x = {0}, y = {0}, z = {0};
    for (size_t i = 0; i < share->length; i++) x ^= a[i], y ^= b[i], z ^= c[i];
    // Every lane is used, so that the compiler has to load it.
    for (size_t lane = 0; lane < WIDTH / sizeof(long); lane++) share->sink = x[lane] ^ y[lane] ^ z[lane];
    return 3.0 * WIDTH * share->length;
}

static double triad(Share *share) {
    f64s *a = share->a, *b = share->b, *c = share->c;
    for (size_t i = 0, length = share->length; i < length; i++) a[i] = b[i] + 3.0 * c[i];
    return 3.0 * WIDTH * share->length;
}

#define ARITHMETIC(name, Vector, operations, step)                                                         \
    static double name(Share *share) {                                                                     \
        enum { STEPS = 2000, LANES = sizeof(Vector) / sizeof((Vector){0}[0]) };                            \
        Vector k = {0}, chains[CHAINS];                                                                    \
        for (int lane = 0; lane < LANES; lane++) share->sink = 0.7, k[lane] = share->sink;                 \
        for (int chain = 0; chain < CHAINS; chain++) chains[chain] = k + (float)chain;                     \
        for (int i = 0; i < STEPS; i++) {                                                                  \
            _Pragma("GCC unroll 12") for (int chain = 0; chain < CHAINS; chain++) {                        \
                Vector x = chains[chain];                                                                  \
                chains[chain] = step;                                                                      \
            }                                                                                              \
        }                                                                                                  \
        for (int chain = 0; chain < CHAINS; chain++) k += chains[chain];                                   \
        for (int lane = 0; lane < LANES; lane++) share->sink = k[lane];                                    \
        return (double)operations * STEPS * CHAINS * LANES;                                                \
    }

ARITHMETIC(multiply_add32, f32s, 2, x * k + k)
ARITHMETIC(multiply_add64, f64s, 2, x * k + k)
ARITHMETIC(divide32, f32s, 1, k / x)
ARITHMETIC(divide64, f64s, 1, k / x)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

typedef struct {
    Share share;
    Work *work;
    double done, start, end;
    pthread_t thread;
} __attribute__((aligned(128))) Task;

static Task *tasks;
static int threads;
static pthread_barrier_t barrier;

static void *run_task(void *argument) {
    Task *task = argument;
    task->work(&task->share);
    pthread_barrier_wait(&barrier);
    task->done = 0;
    task->start = now();
    // The clock is read only after so much work that its own time does not show.
    for (double next = 0; (task->end = now()) < task->start + TRIAL_SECONDS;)
        for (next += 4e6; task->done < next;) task->done += task->work(&task->share);
    return NULL;
}

// The best rate of several trials.
static double rate(Work *work) {
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        for (Task *task = tasks; task < tasks + threads; task++) {
            task->work = work;
            if (pthread_create(&task->thread, NULL, run_task, task)) exit(1);
        }
        double done = 0, start = 1e300, end = 0;
        for (Task *task = tasks; task < tasks + threads; task++) {
            pthread_join(task->thread, NULL);
            done += task->done;
            start = task->start < start ? task->start : start;
            end = task->end > end ? task->end : end;
        }
        best = done / (end - start) > best ? done / (end - start) : best;
    }
    return best;
}

// The arrays start at different places in their pages, so that they do not compete for the same sets of a cache.
static f64s *array(size_t bytes, int number) {
    bytes = (bytes / HUGE_PAGE + 2) * HUGE_PAGE;
    char *memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!memory) exit(1);
    madvise(memory, bytes, MADV_HUGEPAGE);
    memset(memory, 0x3f, bytes);
    return (f64s *)(memory + number * PADDING);
}

int main(int count, char **arguments) {
    threads = count == 2 ? atoi(arguments[1]) : 0;
    if (threads < 1 || !(tasks = aligned_alloc(_Alignof(Task), threads * sizeof(Task)))) return 1;
    pthread_barrier_init(&barrier, NULL, threads);
    size_t most = MOST_BYTES / 3 / threads;
    for (int i = 0; i < threads; i++) tasks[i].share = (Share){array(most, 0), array(most, 1), array(most, 2), 0, 0};

    printf("{\"bandwidth\": [");
    for (size_t bytes = LEAST_BYTES; bytes <= MOST_BYTES; bytes *= 4) {
        for (int i = 0; i < threads; i++) tasks[i].share.length = (bytes / 3 / threads + WIDTH - 1) / WIDTH;
        const char *comma = bytes == LEAST_BYTES ? "" : ", ";
        printf("%s{\"bytes\": %zu, \"read\": %.4g, \"triad\": %.4g}", comma, bytes, rate(read_all), rate(triad));
    }
    printf("], \"arithmetic\": {\"f32\": %.4g, \"f64\": %.4g, ", rate(multiply_add32), rate(multiply_add64));
    printf("\"div32\": %.4g, \"div64\": %.4g}}\n", rate(divide32), rate(divide64));
}
