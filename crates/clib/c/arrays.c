/* Arrays of primitives and of opaque values: making them, and reading and writing their elements. */

static int rd_check_extents(struct futhark_context *ctx, const rd_type *type, const i64 *shape) {
  for (int axis = 0; axis < type->rank; axis++)
    if (shape[axis] < 0)
      return rd_refuse(ctx, RD_MISUSE, "a `%s` cannot have the extent %lld", type->name, (long long)shape[axis]);
  return 0;
}

/* Whether the user's memory can hold the cells or the elements of such an array. */
static int rd_check_memory(struct futhark_context *ctx, const rd_type *type, const i64 *shape, const void *memory) {
  int code = rd_check_extents(ctx, type, shape);
  if (code) return code;
  i64 bytes = rd_size(type->leaves->cell_bytes, type->rank, shape);
  if (bytes < 0) return rd_out_of_memory(rd_caller(ctx), bytes);
  return bytes && !memory ? rd_refuse(ctx, RD_MISUSE, "the memory that is given for a `%s` is null", type->name) : 0;
}

/* A raw array uses the user's cells, and never writes to them. */
static int rd_new_array(struct futhark_context *ctx, const rd_type *type, void *out, const void *cells, bool is_raw,
                        const i64 *shape) {
  int code = rd_check_memory(ctx, type, shape, cells);
  if (code) return code;
  rd_object *array = rd_new_object(ctx, type);
  if (!array) return FUTHARK_OUT_OF_MEMORY;
  memcpy(array->leaves->shape, shape, type->rank * sizeof *shape);
  array->leaves->cells = (void *)cells;
  return rd_deliver(array, is_raw ? 0 : rd_fill(ctx, type->leaves, array->leaves, cells), out);
}

static const i64 *rd_shape(const void *array) { return array ? ((const rd_object *)array)->leaves->shape : NULL; }

static void *rd_raw_cells(const void *array) { return array ? ((const rd_object *)array)->leaves->cells : NULL; }

static int rd_copy_out(struct futhark_context *ctx, const rd_type *type, const void *array, void *cells) {
  int code = rd_check(ctx, type, array);
  if (code || (code = rd_check_memory(ctx, type, rd_shape(array), cells))) return code;
  /* A raw array may be asked to copy itself. */
  i64 bytes = rd_bytes_of(type->leaves, ((const rd_object *)array)->leaves);
  if (bytes) memmove(cells, rd_raw_cells(array), bytes);
  return 0;
}

static void rd_print_list(char *text, int count, const i64 *numbers, const char *separator) {
  for (int i = 0; i < count; i++) text += sprintf(text, "%s%lld", i ? separator : "", (long long)numbers[i]);
}

/* Room for a list of extents or of indices. */
enum { RD_LIST_TEXT = sizeof((rd_value *)0)->shape / sizeof(i64) * sizeof "-9223372036854775808, " };

/* Finds an element's row-major position. */
static int rd_locate(struct futhark_context *ctx, const rd_type *type, const void *array, const i64 *index,
                     i64 *position) {
  int code = rd_check(ctx, type, array);
  if (code) return code;
  const i64 *shape = rd_shape(array);
  u64 flat = 0;
  for (int axis = 0; axis < type->rank; axis++) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      char indices[RD_LIST_TEXT], extents[RD_LIST_TEXT];
      rd_print_list(indices, type->rank, index, ", ");
      rd_print_list(extents, type->rank, shape, "][");
      return rd_refuse(ctx, RD_MISUSE, "Index [%s] out of bounds for array of shape [%s].", indices, extents);
    }
    flat = flat * shape[axis] + index[axis];
  }
  *position = (i64)flat;
  return 0;
}

/* The element is a copy, so that the array can still be written in place. */
static int rd_index(struct futhark_context *ctx, const rd_type *type, void *out, const void *array, const i64 *index) {
  i64 position = 0;
  int code = rd_locate(ctx, type, array, index, &position);
  if (code) return code;
  rd_object *element = rd_new_object(ctx, type->element);
  if (!element) return FUTHARK_OUT_OF_MEMORY;
  for (int i = 0; i < type->leaf_count && !code; i++) {
    const rd_leaf *leaf = &type->element->leaves[i];
    const rd_value *rows = &((const rd_object *)array)->leaves[i];
    rd_value *row = &element->leaves[i];
    memcpy(row->shape, rows->shape + type->rank, leaf->rank * sizeof(i64));
    code = rd_fill(ctx, leaf, row, (char *)rows->cells + position * rd_bytes_of(leaf, row));
  }
  return rd_deliver(element, code, out);
}

/* Whether an element has the shapes of those of an array. */
static int rd_check_element(const rd_object *array, const rd_object *element) {
  const rd_type *type = array->type;
  int code = rd_check(array->ctx, type->element, element);
  for (int i = 0; i < type->leaf_count && !code; i++) {
    int rank = type->element->leaves[i].rank;
    const i64 *wanted = array->leaves[i].shape + type->rank, *found = element->leaves[i].shape;
    if (!memcmp(wanted, found, rank * sizeof(i64))) continue;
    char wanted_text[RD_LIST_TEXT], found_text[RD_LIST_TEXT];
    rd_print_list(wanted_text, rank, wanted, "][");
    rd_print_list(found_text, rank, found, "][");
    code = rd_refuse(array->ctx, RD_MISUSE, "an element of a `%s` has a part of shape [%s], where the others have [%s]",
                     type->name, found_text, wanted_text);
  }
  return code;
}

static void rd_write_element(rd_object *array, i64 position, const rd_object *element) {
  for (int i = 0; i < array->type->leaf_count; i++) {
    const rd_leaf *leaf = &element->type->leaves[i];
    i64 bytes = rd_bytes_of(leaf, &element->leaves[i]);
    rd_copy((char *)array->leaves[i].cells + position * bytes, rd_contents(leaf, &element->leaves[i]), bytes);
  }
}

/* Changes nothing if it fails. Values that share the array's cells keep the old ones. */
static int rd_set(struct futhark_context *ctx, const rd_type *type, void *handle, const void *element,
                  const i64 *index) {
  rd_object *array = handle;
  i64 position = 0;
  int code = rd_locate(ctx, type, array, index, &position);
  if (code) return code;
  code = rd_check_element(array, element);
  for (int i = 0; i < type->leaf_count && !code; i++) code = rd_unshare(ctx, &type->leaves[i], &array->leaves[i]);
  if (!code) rd_write_element(array, position, element);
  return code;
}

static const rd_object *rd_nth_handle(const void *handles, i64 position) {
  const rd_object *object;
  memcpy(&object, (const char *)handles + position * sizeof object, sizeof object);
  return object;
}

/* An array from the handles of its elements, in row-major order. Without any, the extents within them are zero. */
static int rd_stack(struct futhark_context *ctx, const rd_type *type, void *out, const void *elements,
                    const i64 *shape) {
  int code = rd_check_memory(ctx, type, shape, elements);
  if (code) return code;
  i64 count = rd_size(1, type->rank, shape);
  const rd_object *first = count ? rd_nth_handle(elements, 0) : NULL;
  if (count && (code = rd_check(ctx, type->element, first))) return code;
  rd_object *array = rd_new_object(ctx, type);
  if (!array) return FUTHARK_OUT_OF_MEMORY;
  for (int i = 0; i < type->leaf_count && !code; i++) {
    rd_value *rows = &array->leaves[i];
    memcpy(rows->shape, shape, type->rank * sizeof *shape);
    if (first) memcpy(rows->shape + type->rank, first->leaves[i].shape, first->type->leaves[i].rank * sizeof *shape);
    code = rd_fill(ctx, &type->leaves[i], rows, NULL);
  }
  for (i64 position = 0; position < count && !code; position++) {
    const rd_object *element = rd_nth_handle(elements, position);
    if (!(code = rd_check_element(array, element))) rd_write_element(array, position, element);
  }
  return rd_deliver(array, code, out);
}
