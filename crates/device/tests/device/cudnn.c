/* The stand-in's cuDNN, which convolves doubles over two spatial axes. Of its algorithms only the last will do. */

enum { NOT_SUPPORTED = 3000, TENSOR = 1, FILTER, WINDOW, USABLE = 4, WORKSPACE = 1000 };

typedef struct { int kind, extents[4], pad[2], stride[2], math; } Descriptor;
typedef struct { int algorithm, status; float time; size_t memory; int is_deterministic, math, reserved[3]; } Candidate;

static char dnn;
static void *dnn_stream;
static int descriptors;

int cudnnCreate(void **handle) { IN_CONTEXT; *handle = &dnn; return 0; }
int cudnnSetStream(void *handle, void *given) { REQUIRE(handle == &dnn); dnn_stream = given; return 0; }

#define DESCRIPTOR(Name, KIND) \
    int cudnnCreate##Name##Descriptor(Descriptor **made) { \
        REQUIRE(++descriptors <= 4); \
        (*made = calloc(1, sizeof **made))->kind = KIND; \
        return 0; \
    } \
    int cudnnDestroy##Name##Descriptor(Descriptor *it) { REQUIRE(it->kind == KIND); descriptors--; free(it); return 0; }

DESCRIPTOR(Tensor, TENSOR)
DESCRIPTOR(Filter, FILTER)
DESCRIPTOR(Convolution, WINDOW)

int cudnnSetTensorNdDescriptor(Descriptor *it, int type, int rank, const int *extents, const int *strides) {
    if (type != 1 || rank != 4) return NOT_SUPPORTED;
    REQUIRE(it->kind == TENSOR && strides[3] == 1 && strides[0] == extents[1] * extents[2] * extents[3]);
    memcpy(it->extents, extents, sizeof it->extents);
    return 0;
}

int cudnnSetFilterNdDescriptor(Descriptor *it, int type, int format, int rank, const int *extents) {
    REQUIRE(it->kind == FILTER && format == 0 && rank >= 4);
    memcpy(it->extents, extents, sizeof it->extents);
    return 0;
}

int cudnnSetConvolutionNdDescriptor(Descriptor *it, int axes, const int *pad, const int *stride, const int *dilation,
                                    int mode, int type) {
    REQUIRE(it->kind == WINDOW && axes >= 2 && dilation[0] == 1 && dilation[1] == 1 && mode == 1);
    memcpy(it->pad, pad, sizeof it->pad);
    memcpy(it->stride, stride, sizeof it->stride);
    return 0;
}

int cudnnSetConvolutionMathType(Descriptor *it, int math) { it->math = math; return 0; }

static int cell_count(const Descriptor *it) { return it->extents[0] * it->extents[1] * it->extents[2] * it->extents[3]; }

/* The arrays are the input, the weights and the output. Each product of two of their cells goes to the third. */
static void convolve(const Descriptor *of[3], uint64_t addresses[3], const Descriptor *window, int wanted) {
    const int *x = of[0]->extents, *w = of[1]->extents, *y = of[2]->extents;
    double *cells[3];
    REQUIRE(of[0]->kind == TENSOR && of[1]->kind == FILTER && of[2]->kind == TENSOR && window->math == 3);
    REQUIRE(x[0] == y[0] && x[1] == w[1] && w[0] == y[1]);
    for (int at = 0; at < 3; at++) cells[at] = (double *)within(addresses[at], cell_count(of[at]) * sizeof(double));
    memset(cells[wanted], 0, cell_count(of[wanted]) * sizeof(double));
    for (int out = 0, depth = cell_count(of[1]) / w[0]; out < cell_count(of[2]); out++)
        for (int tap = 0; tap < depth; tap++) {
            int row = out / y[3] % y[2] * window->stride[0] + tap / w[3] % w[2] - window->pad[0];
            int column = out % y[3] * window->stride[1] + tap % w[3] - window->pad[1];
            int plane = out / (y[2] * y[3]), channel = plane / y[1] * x[1] + tap / (w[2] * w[3]);
            int at[3] = {(channel * x[2] + row) * x[3] + column, plane % y[1] * depth + tap, out};
            int a = (wanted + 1) % 3, b = (wanted + 2) % 3;
            if (row >= 0 && row < x[2] && column >= 0 && column < x[3])
                cells[wanted][at[wanted]] += cells[a][at[a]] * cells[b][at[b]];
        }
}

/* FIRST, SECOND and WANTED say which array each pair of parameters is. */
#define PASS(Name, FIRST, SECOND, WANTED) \
    int cudnnGet##Name##Algorithm_v7(void *handle, void *first, void *second, void *window, void *result, int room, \
                                     int *count, Candidate *found) { \
        REQUIRE(handle == &dnn && room > USABLE); \
        for (*count = 0; *count <= USABLE; ++*count) \
            found[*count] = (Candidate){*count, *count == 0 ? NOT_SUPPORTED : 0, .is_deterministic = *count != 1}; \
        return 0; \
    } \
    int cudnnGet##Name##WorkspaceSize(void *handle, void *first, void *second, void *window, void *result, \
                                      int algorithm, size_t *bytes) { \
        *bytes = algorithm == 2 ? (size_t)1 << 40 : algorithm == 3 ? 2 * CAPACITY : WORKSPACE; \
        return 0; \
    } \
    int cudnn##Name(void *handle, const double *alpha, const Descriptor *first, uint64_t first_cells, \
                    const Descriptor *second, uint64_t second_cells, const Descriptor *window, int algorithm, \
                    uint64_t workspace, size_t bytes, const double *beta, const Descriptor *result, uint64_t cells) { \
        ON_STREAM(dnn_stream); \
        REQUIRE(*alpha == 1 && *beta == 0 && algorithm == USABLE && bytes == WORKSPACE && within(workspace, bytes)); \
        convolve((const Descriptor *[3]){[FIRST] = first, [SECOND] = second, [WANTED] = result}, \
                 (uint64_t[3]){[FIRST] = first_cells, [SECOND] = second_cells, [WANTED] = cells}, window, WANTED); \
        return 0; \
    }

PASS(ConvolutionForward, 0, 1, 2)
PASS(ConvolutionBackwardData, 1, 2, 0)
PASS(ConvolutionBackwardFilter, 0, 2, 1)
