/* The descriptions of types, and the one representation of every value that is not a primitive.

   A value is a list of *leaves*, each a primitive or a row-major array of one. Values share cells freely, and whatever
   writes to shared cells copies them first. The typed functions pass a primitive by its address and any other value by
   its handle, and take either back through the address of a variable. */

typedef struct {
  /* That of its cells, as the binary format spells it. */
  char name[5];
  u8 cell_bytes, rank;
} rd_leaf;

/* A field, the array of a field, or a value in a variant's payload. */
typedef struct {
  const struct rd_type *type;
  int first_leaf, variant;
} rd_part;

typedef struct rd_type {
  const char *name;
  enum { RD_PRIMITIVE, RD_ARRAY, RD_RECORD, RD_SUM } kind;
  int leaf_count;
  const rd_leaf *leaves;
  int part_count;
  const rd_part *parts;
  /* For an array. */
  int rank;
  const struct rd_type *element;
  /* For a sum, whose first leaf is the number of its variant. */
  int variants;
  /* If an entry point takes the sum, then for each axis of its leaves in a row: the extent that the type fixes or zero,
     and the position of the first axis that has the same size. */
  const i64 *blank_shapes;
  const int *equal_extents;
} rd_type;

typedef struct {
  const rd_type *type;
  struct futhark_context *ctx;
  bool is_consumed;
  /* An array has no owner if its cells are the user's own. */
  rd_value leaves[];
} rd_object;

/* Negative where the size overflows. */
static i64 rd_size(i64 cell_bytes, int rank, const i64 *shape) {
  bool overflows = false;
  for (int axis = 0; axis < rank; axis++) {
    if (!shape[axis]) return 0;
    overflows |= __builtin_mul_overflow(cell_bytes, shape[axis], &cell_bytes);
  }
  return overflows ? -1 : cell_bytes;
}

static i64 rd_bytes_of(const rd_leaf *leaf, const rd_value *value) {
  return rd_size(leaf->cell_bytes, leaf->rank, value->shape);
}

static char *rd_contents(const rd_leaf *leaf, const rd_value *value) {
  return leaf->rank ? value->cells : (char *)&value->bits;
}

/* Either may be null where there is nothing to copy. */
static void rd_copy(void *to, const void *from, i64 bytes) {
  if (bytes) memcpy(to, from, bytes);
}

static void rd_hold(struct futhark_context *ctx, const rd_value *value) {
  if (value->owner) rd_count_holder(&ctx->team.heap, value->owner, 1);
}

static void rd_let_go(struct futhark_context *ctx, const rd_value *value) {
  if (value->owner && !rd_count_holder(&ctx->team.heap, value->owner, -1))
    rd_free(&rd_caller(ctx)->worker, value->owner);
}

/* Gives a leaf that has its shape new cells, which it holds. They are a copy of `contents`, unless that is null. */
static int rd_fill(struct futhark_context *ctx, const rd_leaf *leaf, rd_value *value, const void *contents) {
  i64 bytes = rd_bytes_of(leaf, value);
  if (leaf->rank) {
    rd_buffer *owner = rd_allocate(&rd_caller(ctx)->worker, bytes);
    if (!owner) return FUTHARK_OUT_OF_MEMORY;
    value->owner = owner;
    value->cells = rd_cells_of(owner);
    rd_hold(ctx, value);
  }
  if (contents) rd_copy(rd_contents(leaf, value), contents, bytes);
  return 0;
}

/* Makes a leaf the only holder of its cells. */
static int rd_unshare(struct futhark_context *ctx, const rd_leaf *leaf, rd_value *value) {
  if (!leaf->rank || (value->owner && rd_holders(value->owner) == 1)) return 0;
  rd_value shared = *value;
  int code = rd_fill(ctx, leaf, value, shared.cells);
  if (!code) rd_let_go(ctx, &shared);
  return code;
}

/* Its leaves are zeros, and hold nothing. Null stands for FUTHARK_OUT_OF_MEMORY. */
static rd_object *rd_new_object(struct futhark_context *ctx, const rd_type *type) {
  size_t bytes = sizeof(rd_object) + type->leaf_count * sizeof(rd_value);
  rd_object *object = calloc(1, bytes);
  if (!object) {
    rd_out_of_memory(rd_caller(ctx), bytes);
    return NULL;
  }
  object->type = type;
  object->ctx = ctx;
  return object;
}

static void rd_discard(rd_object *object) {
  if (!object) return;
  for (int i = 0; i < object->type->leaf_count; i++) rd_let_go(object->ctx, &object->leaves[i]);
  free(object);
}

/* Ends the making of an object: if `code` is zero the user gets it, and otherwise `out` is not touched. */
static int rd_deliver(rd_object *object, int code, void *out) {
  if (!code && !out) code = rd_refuse(object->ctx, RD_MISUSE, "there is nowhere to put a `%s`", object->type->name);
  if (!code && object->type->kind != RD_PRIMITIVE) {
    memcpy(out, &object, sizeof object);
    return 0;
  }
  if (!code) memcpy(out, &object->leaves->bits, object->type->leaves->cell_bytes);
  rd_discard(object);
  return code;
}

/* Copies leaves to a place that holds nothing yet. */
static void rd_share_leaves(struct futhark_context *ctx, rd_value *to, const rd_value *from, int count) {
  for (int i = 0; i < count; i++) {
    to[i] = from[i];
    rd_hold(ctx, &to[i]);
  }
}

/* Two names for one type are different types in C, but a cast between them is harmless. */
static bool rd_are_alike(const rd_type *a, const rd_type *b) {
  if (a == b) return true;
  if (a->kind != b->kind || a->rank != b->rank || a->leaf_count != b->leaf_count) return false;
  return !memcmp(a->leaves, b->leaves, a->leaf_count * sizeof(rd_leaf));
}

/* Whether what the user has given can be read. */
static int rd_check(struct futhark_context *ctx, const rd_type *type, const void *given) {
  if (type->kind == RD_PRIMITIVE) return 0;
  const rd_object *object = given;
  const char *fault = !object                             ? "is null"
                      : object->ctx != ctx                ? "belongs to another context"
                      : !rd_are_alike(object->type, type) ? "has another type"
                      : object->is_consumed               ? "has been consumed"
                                                          : NULL;
  return fault ? rd_refuse(ctx, FUTHARK_PROGRAM_ERROR, "a value that is given as `%s` %s", type->name, fault) : 0;
}

/* Copies the leaves of what the user has given, which must have been checked. */
static void rd_read_leaves(const rd_type *type, const void *given, rd_value *to) {
  if (type->kind != RD_PRIMITIVE) {
    memcpy(to, ((const rd_object *)given)->leaves, type->leaf_count * sizeof *to);
    return;
  }
  *to = (rd_value){0};
  memcpy(&to->bits, given, type->leaves->cell_bytes);
}

/* The leaves of an array must agree on its shape, and a tag must name a variant. `outer` axes enclose the type. */
static int rd_check_leaves(struct futhark_context *ctx, const rd_type *type, const rd_value *leaves, int outer) {
  if (type->kind == RD_ARRAY) {
    for (int i = 1; i < type->leaf_count; i++)
      for (int axis = 0; axis < outer + type->rank; axis++) {
        long long first = leaves->shape[axis], other = leaves[i].shape[axis];
        if (first != other)
          return rd_refuse(ctx, RD_MISUSE, "the parts of a `%s` have the extents %lld and %lld on axis %d", type->name,
                           first, other, axis);
      }
    return rd_check_leaves(ctx, type->element, leaves, outer + type->rank);
  }
  if (type->kind == RD_SUM) {
    const u8 *tags = outer ? leaves->cells : (const u8 *)&leaves->bits;
    for (i64 i = 0, count = rd_size(1, outer, leaves->shape); i < count; i++)
      if (tags[i] >= type->variants) return rd_refuse(ctx, RD_MISUSE, "`%s` has no variant %d", type->name, tags[i]);
  }
  int code = 0;
  for (int i = 0; i < type->part_count && !code; i++)
    code = rd_check_leaves(ctx, type->parts[i].type, leaves + type->parts[i].first_leaf, outer);
  return code;
}

static int rd_free_object(struct futhark_context *ctx, void *handle) {
  rd_object *object = handle;
  if (object && object->ctx != ctx) return rd_check(ctx, object->type, object);
  rd_discard(object);
  return 0;
}
