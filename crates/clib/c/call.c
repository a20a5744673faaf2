/* Calls of entry points.

   Generated code gets a reference to each argument's block, so that a result can share its cells. While a value holds
   the block, one more reference keeps the code from writing to it or freeing it. */

typedef struct {
  const rd_type *type;
  bool is_consumed;
} rd_param;

typedef struct {
  /* In JSON. */
  const char *name;
  int number, param_count;
  const rd_param *params;
  const rd_type *result;
  /* Whether the result is declared free of aliases. */
  bool is_fresh;
  /* The leaves that the code neither takes nor gives, in order. Each list ends with -1. */
  const int *omitted_inputs, *omitted_outputs;
} rd_signature;

/* A consumed value keeps only its shapes, and its hold on each block becomes the call's. */
static void rd_consume(rd_object *object) {
  for (int i = 0; i < object->type->leaf_count; i++) {
    rd_value *leaf = &object->leaves[i];
    if (leaf->owner) rd_count_holder(&object->ctx->team.heap, leaf->owner, -1);
    leaf->owner = NULL;
    leaf->cells = NULL;
  }
  object->is_consumed = true;
}

/* Gives the number of leaves that the code takes. */
static int rd_pass_arguments(const rd_signature *signature, const void *const *given, rd_value *arguments) {
  int leaves = 0, count = 0;
  for (int i = 0; i < signature->param_count; i++) {
    rd_read_leaves(signature->params[i].type, given[i], arguments + leaves);
    leaves += signature->params[i].type->leaf_count;
  }
  for (int i = 0; i < signature->param_count; i++)
    if (signature->params[i].is_consumed && signature->params[i].type->kind != RD_PRIMITIVE)
      rd_consume((rd_object *)given[i]);
  const int *omitted = signature->omitted_inputs;
  for (int i = 0; i < leaves; i++) {
    if (i == *omitted) omitted++;
    else arguments[count++] = arguments[i];
  }
  for (int i = 0; i < count; i++)
    if (arguments[i].owner) arguments[i].owner->references = rd_holders(arguments[i].owner) > 0;
  for (int i = 0; i < count; i++)
    if (arguments[i].owner) arguments[i].owner->references++;
  return count;
}

/* The code has left its results at the start of the object's leaves. */
static int rd_take_results(const rd_signature *signature, rd_object *result) {
  int leaves = result->type->leaf_count, code = 0;
  for (const int *omitted = signature->omitted_outputs; *omitted >= 0; omitted++) {
    rd_value *unit = &result->leaves[*omitted];
    memmove(unit + 1, unit, (leaves - *omitted - 1) * sizeof *unit);
    *unit = (rd_value){0};
  }
  for (int i = 0; i < leaves; i++) rd_hold(result->ctx, &result->leaves[i]);
  /* The user may write to a fresh result through its raw pointer. */
  for (int i = 0; i < leaves && signature->is_fresh && !code; i++)
    code = rd_unshare(result->ctx, &result->type->leaves[i], &result->leaves[i]);
  return code;
}

static i64 rd_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (i64)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void rd_note_call(struct futhark_context *ctx, const rd_signature *signature, int code, i64 took) {
  if (rd_is_logging(ctx))
    fprintf(ctx->log, "Entry point %s %s %lld us\n", signature->name, code ? "failed after" : "took",
            (long long)took / 1000);
  if (rd_is_profiling(ctx) && !code) rd_add_event(ctx, (rd_event){signature->name, took});
}

static int rd_check_call(struct futhark_context *ctx, const rd_signature *signature, const void *out,
                         const void *const *given) {
  if (!ctx->engine) return rd_refuse(ctx, RD_MISUSE, "%s is called on a context that could not start", signature->name);
  if (!out) return rd_refuse(ctx, FUTHARK_PROGRAM_ERROR, "there is nowhere to put the result of %s", signature->name);
  int code = 0;
  for (int i = 0; i < signature->param_count && !code; i++) code = rd_check(ctx, signature->params[i].type, given[i]);
  return code;
}

/* `arguments` has room for the leaves of all that is given. */
static int rd_call(struct futhark_context *ctx, const rd_signature *signature, void *out, const void *const *given,
                   rd_value *arguments) {
  int code = rd_check_call(ctx, signature, out, given);
  if (code) return code;
  rd_object *result = rd_new_object(ctx, signature->result);
  if (!result) return FUTHARK_OUT_OF_MEMORY;
  int count = rd_pass_arguments(signature, given, arguments);
  bool is_timed = rd_is_logging(ctx) || rd_is_profiling(ctx);
  i64 start = is_timed ? rd_nanoseconds() : 0;
  code = rd_run_engine(ctx, signature->number, count, arguments, result->leaves);
  if (is_timed) rd_note_call(ctx, signature, code, rd_nanoseconds() - start);
  if (!code) return rd_deliver(result, rd_take_results(signature, result), out);
  /* It holds nothing, whatever the code has written to it. */
  free(result);
  rd_reclaim(&ctx->team);
  return code;
}
