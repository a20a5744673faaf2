/* A stand-in for NVIDIA's driver, NVRTC and cuBLAS, which holds their callers to the rules that their manuals state.
 *
 * Memory is the host's. A kernel is its own source text, and does nothing. Products of doubles are computed. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(rule) ((rule) ? (void)0 : (fprintf(stderr, "%s: not (%s)\n", __func__, #rule), abort()))
#define IN_CONTEXT REQUIRE(current == &context)
#define ON_STREAM(given) REQUIRE(current == &context && (given) == &stream)

enum { OUT_OF_MEMORY = 2, CAPACITY = 8 << 20 };

static char context, stream, blas;
static _Thread_local void *current;
static _Thread_local int has_ended;
static int is_initialised, is_busy;
static void *blas_stream;
static struct { char *start; size_t bytes; } blocks[64];
static size_t used;

static char *within(uint64_t address, size_t bytes) {
    char *first = (char *)address;
    for (int at = 0; at < 64; at++)
        if (blocks[at].start && first >= blocks[at].start && first + bytes <= blocks[at].start + blocks[at].bytes)
            return first;
    REQUIRE(!"within an allocation");
    return NULL;
}

int cuInit(unsigned flags) { REQUIRE(flags == 0); is_initialised = 1; return 0; }
int cuDriverGetVersion(int *version) { *version = getenv("OLD_DRIVER") ? 12040 : 13000; return 0; }
int cuDeviceGetCount(int *count) { REQUIRE(is_initialised); *count = 2; return 0; }
int cuDeviceGet(int *device, int number) { REQUIRE(is_initialised && number < 2); *device = 7; return 0; }
int cuDeviceGetName(char *name, int length, int device) { snprintf(name, length, "Stand-in %d", device); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 2 * CAPACITY; return 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    static const int values[] = {[1] = 1024, [8] = 48 << 10, [16] = 132, [75] = 8, [76] = 9};
    REQUIRE(device == 7 && attribute <= 76 && values[attribute]);
    *value = values[attribute];
    return 0;
}

int cuDevicePrimaryCtxRetain(void **made, int device) { REQUIRE(device == 7); *made = &context; return 0; }
int cuCtxGetCurrent(void **found) { *found = current; return 0; }
int cuCtxSetCurrent(void *given) { current = given; return 0; }
int cuStreamCreate(void **made, unsigned flags) { IN_CONTEXT; *made = &stream; return 0; }
int cuStreamSynchronize(void *given) { ON_STREAM(given); is_busy = 0; return 0; }

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
    int at = 0;
    REQUIRE(current == &context && bytes > 0);
    if (used + bytes > CAPACITY) return OUT_OF_MEMORY;
    while (blocks[at].start) at++;
    used += blocks[at].bytes = bytes;
    *address = (uint64_t)(blocks[at].start = malloc(bytes));
    return 0;
}

int cuMemFree_v2(uint64_t address) {
    int at = 0;
    REQUIRE(current == &context && !is_busy && !has_ended);
    while (blocks[at].start != within(address, 0)) at++;
    used -= blocks[at].bytes;
    free(blocks[at].start);
    blocks[at].start = NULL;
    return 0;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *given) {
    ON_STREAM(given);
    memcpy(within(to, bytes), from, bytes);
    return 0;
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, void *given) {
    ON_STREAM(given);
    memcpy(to, within(from, bytes), bytes);
    return 0;
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void *given) {
    ON_STREAM(given);
    memcpy(within(to, bytes), within(from, bytes), bytes);
    return 0;
}

int cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, void *given) {
    ON_STREAM(given);
    memset(within(to, bytes), value, bytes);
    return 0;
}

int cuMemsetD32Async(uint64_t to, unsigned value, size_t count, void *given) {
    ON_STREAM(given);
    REQUIRE(to % 4 == 0 && count == 1);
    memcpy(within(to, 4), &value, 4);
    return 0;
}

/* A driver may keep state for each thread, which ends before the thread-local values that are older. */
int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
static void end_thread(void *unused) { has_ended = 1; }

int cuModuleLoadData(void **module, const char *image) {
    IN_CONTEXT;
    __cxa_thread_atexit_impl(end_thread, 0, &context);
    *module = strdup(image);
    return 0;
}

int cuFuncGetModule(void **module, void *function) { *module = function; return 0; }
int cuModuleUnload(void *module) { REQUIRE(current == &context && !is_busy && !has_ended); free(module); return 0; }

int cuModuleGetFunction(void **function, char *module, const char *name) {
    REQUIRE(strstr(module, "extern \"C\"") && strstr(module, name));
    *function = module;
    return 0;
}

/* Each parameter that the source declares as a pointer has to be given an allocation. */
int cuLaunchKernel(const char *source, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned rows,
                   unsigned layers, unsigned shared, void *given, uint64_t **parameters, void *extra) {
    ON_STREAM(given);
    REQUIRE(x > 0 && y * z * rows * layers == 1 && threads > 0 && threads <= 1024 && shared <= 48 << 10 && !extra);
    for (const char *next = strstr(source, "raido("); *next != ')'; next++) {
        if (*next == '*') within(**parameters, 16);
        if (*next == ',') parameters++;
    }
    REQUIRE(*parameters);
    is_busy = 1;
    return 0;
}

int cuEventCreate(void **event, unsigned flags) { IN_CONTEXT; *event = calloc(1, 1); return 0; }
int cuEventRecord(char *event, void *given) { ON_STREAM(given); *event = 1; return 0; }
int cuEventDestroy_v2(void *event) { free(event); return 0; }

int cuEventElapsedTime(float *milliseconds, char *start, char *end) {
    REQUIRE(*start && *end && !is_busy);
    *milliseconds = 250;
    return 0;
}

int nvrtcVersion(int *major, int *minor) { *major = 13, *minor = 0; return 0; }
int nvrtcCreateProgram(char **program, const char *source) { *program = strdup(source); return 0; }
int nvrtcDestroyProgram(char **program) { free(*program); return 0; }

int nvrtcCompileProgram(char *program, int count, const char **options) {
    REQUIRE(strcmp(options[count - 1], "--gpu-architecture=sm_89") == 0);
    return 0;
}

#define OUTPUT(name) \
    int nvrtcGet##name##Size(char *program, size_t *bytes) { *bytes = strlen(program) + 1; return 0; } \
    int nvrtcGet##name(char *program, char *output) { strcpy(output, program); return 0; }
OUTPUT(ProgramLog)
OUTPUT(PTX)
OUTPUT(CUBIN)

int cublasCreate_v2(void **handle) { IN_CONTEXT; *handle = &blas; return 0; }
int cublasSetStream_v2(void *handle, void *given) { blas_stream = given; return 0; }
int cublasSetMathMode(void *handle, int mode) { return 0; }

/* In column-major order, c = alpha op(a) op(b) + beta c, where op(a) is m by k and op(b) is k by n. */
int cublasGemmStridedBatchedEx(void *handle, int turn_a, int turn_b, int m, int n, int k, const double *alpha,
                               uint64_t a, int a_type, int lda, long long a_step, uint64_t b, int b_type, int ldb,
                               long long b_step, const double *beta, uint64_t c, int c_type, int ldc,
                               long long c_step, int count, int compute_type) {
    ON_STREAM(blas_stream);
    REQUIRE(handle == &blas && a_type == 1 && b_type == 1 && c_type == 1 && compute_type == 70 && *beta == 0);
    REQUIRE(lda >= (turn_a ? k : m) && ldb >= (turn_b ? n : k) && ldc >= m);
#define PLACE(pitch, turn, row, column) (turn ? row * pitch + column : column * pitch + row)
#define CELL(x, turn, row, column) *(double *)within(x + 8 * (t * x##_step + PLACE(ld##x, turn, row, column)), 8)
    for (int t = 0; t < count; t++)
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++) {
                double sum = 0;
                for (int l = 0; l < k; l++) sum += CELL(a, turn_a, i, l) * CELL(b, turn_b, l, j);
                CELL(c, 0, i, j) = *alpha * sum;
            }
    return 0;
}

#include "cudnn.c"
