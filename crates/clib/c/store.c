/* Opaque values as bytes: their leaves in the binary format, as a server stores them, under a comment.

   The API does not say how many bytes there are to restore. The comment does, once as the number and once as its
   complement, and it has their checksum, so that damaged bytes are refused and none beyond them is read. */

#define RD_COMMENT "-- %016llx %016llx %016llx\n"

enum {
  RD_COMMENT_BYTES = 3 + 3 * 17,
  /* The letter b, the version, the rank and the name of the cells. */
  RD_HEADER_BYTES = 7,
  RD_BINARY_VERSION = 2
};

/* Each step is one-to-one, so a change to any one word shows. */
static u64 rd_checksum(const char *bytes, u64 length) {
  u64 sum = 0;
  for (u64 at = 0; at < length; at += 8) {
    u64 word = 0;
    if (length - at >= 8) memcpy(&word, bytes + at, 8);
    else memcpy(&word, bytes + at, length - at);
    sum = ((sum << 29 | sum >> 35) ^ word) * 0x9e3779b97f4a7c15;
  }
  return sum;
}

static void rd_write_comment(char *comment, u64 length, u64 checksum) {
  char line[RD_COMMENT_BYTES + 1];
  sprintf(line, RD_COMMENT, (unsigned long long)length, (unsigned long long)~length, (unsigned long long)checksum);
  memcpy(comment, line, RD_COMMENT_BYTES);
}

static void rd_write_header(char *header, const rd_leaf *leaf) {
  header[0] = 'b';
  header[1] = RD_BINARY_VERSION;
  header[2] = (char)leaf->rank;
  memcpy(header + 3, leaf->name, 4);
}

static char *rd_append(char *to, const void *from, i64 bytes) {
  rd_copy(to, from, bytes);
  return to + bytes;
}

static int rd_store(struct futhark_context *ctx, const rd_type *type, const void *given, void **bytes, size_t *size) {
  int code = rd_check(ctx, type, given);
  if (code) return code;
  const rd_value *values = ((const rd_object *)given)->leaves;
  size_t length = 0;
  for (int i = 0; i < type->leaf_count; i++)
    length += RD_HEADER_BYTES + type->leaves[i].rank * sizeof(i64) + rd_bytes_of(&type->leaves[i], &values[i]);
  if (size) *size = RD_COMMENT_BYTES + length;
  if (!bytes) return 0;
  if (!*bytes && !(*bytes = malloc(RD_COMMENT_BYTES + length)))
    return rd_out_of_memory(rd_caller(ctx), RD_COMMENT_BYTES + length);
  char *start = (char *)*bytes + RD_COMMENT_BYTES, *at = start;
  for (int i = 0; i < type->leaf_count; i++) {
    const rd_leaf *leaf = &type->leaves[i];
    rd_write_header(at, leaf);
    at = rd_append(at + RD_HEADER_BYTES, values[i].shape, leaf->rank * sizeof(i64));
    at = rd_append(at, rd_contents(leaf, &values[i]), rd_bytes_of(leaf, &values[i]));
  }
  rd_write_comment(*bytes, length, rd_checksum(start, length));
  return 0;
}

typedef struct {
  const char *at;
  u64 left;
} rd_reader;

/* The next bytes, or null if there are not so many. */
static const char *rd_next(rd_reader *reader, i64 bytes) {
  if (bytes < 0 || (u64)bytes > reader->left) return NULL;
  reader->left -= bytes;
  return (reader->at += bytes) - bytes;
}

/* Stops at the first byte that differs, since what is no stored value may be short. */
static bool rd_starts_with(const char *bytes, const char *start, int length) {
  for (int i = 0; i < length; i++)
    if (bytes[i] != start[i]) return false;
  return true;
}

static bool rd_read_comment(rd_reader *reader) {
  const char *comment = reader->at;
  char expected[RD_COMMENT_BYTES], digits[17] = {0};
  if (!rd_starts_with(comment, "-- ", 3)) return false;
  for (int i = 0; i < 16 && (i == 0 || digits[i - 1] > ' '); i++) digits[i] = comment[3 + i];
  u64 length = strtoull(digits, NULL, 16);
  rd_write_comment(expected, length, 0);
  if (!rd_starts_with(comment, expected, RD_COMMENT_BYTES - 17)) return false;
  *reader = (rd_reader){comment + RD_COMMENT_BYTES, length};
  rd_write_comment(expected, length, rd_checksum(reader->at, length));
  return rd_starts_with(comment, expected, RD_COMMENT_BYTES);
}

/* Finds a leaf's shape and cells, or gives null. */
static const char *rd_read_leaf(rd_reader *reader, const rd_leaf *leaf, rd_value *value) {
  char expected[RD_HEADER_BYTES];
  rd_write_header(expected, leaf);
  const char *header = rd_next(reader, RD_HEADER_BYTES + leaf->rank * sizeof(i64));
  if (!header || !rd_starts_with(header, expected, RD_HEADER_BYTES)) return NULL;
  memcpy(value->shape, header + RD_HEADER_BYTES, leaf->rank * sizeof(i64));
  for (int axis = 0; axis < leaf->rank; axis++)
    if (value->shape[axis] < 0) return NULL;
  i64 bytes = rd_bytes_of(leaf, value);
  const char *cells = rd_next(reader, bytes);
  if (cells && !strcmp(leaf->name, "bool"))
    for (i64 i = 0; i < bytes; i++)
      if ((u8)cells[i] > 1) return NULL;
  return cells;
}

/* Bytes from a server have no comment, and their extents have to be believed. */
static int rd_restore(struct futhark_context *ctx, const rd_type *type, void *out, const char *bytes) {
  rd_reader reader = {bytes, INT64_MAX};
  bool has_comment = bytes && *bytes != 'b';
  if (!bytes || (has_comment && !rd_read_comment(&reader)))
    return rd_refuse(ctx, RD_MISUSE, "the bytes of a `%s` are damaged, or are no stored value", type->name);
  rd_object *object = rd_new_object(ctx, type);
  if (!object) return FUTHARK_OUT_OF_MEMORY;
  int code = 0, read = 0;
  for (const char *cells; read < type->leaf_count && !code; read++) {
    if (!(cells = rd_read_leaf(&reader, &type->leaves[read], &object->leaves[read]))) break;
    code = rd_fill(ctx, &type->leaves[read], &object->leaves[read], cells);
  }
  if (!code && (read < type->leaf_count || (has_comment && reader.left)))
    code = rd_refuse(ctx, RD_MISUSE, "the bytes are not those of a `%s`", type->name);
  return rd_deliver(object, code ? code : rd_check_leaves(ctx, type, object->leaves, 0), out);
}
