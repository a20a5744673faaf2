/* Values that are made of parts and taken apart without a copy: records, arrays of records, and sums. */

/* Puts the parts of one variant in their places. A record has one variant. */
static int rd_gather_parts(rd_object *whole, int variant, const void *const *given) {
  const rd_type *type = whole->type;
  for (int i = 0; i < type->part_count; i++) {
    const rd_part *part = &type->parts[i];
    if (part->variant != variant) continue;
    int code = rd_check(whole->ctx, part->type, *given);
    if (code) return code;
    rd_value *leaves = whole->leaves + part->first_leaf;
    rd_read_leaves(part->type, *given++, leaves);
    for (int leaf = 0; leaf < part->type->leaf_count; leaf++) rd_hold(whole->ctx, &leaves[leaf]);
  }
  return 0;
}

static rd_object *rd_part_of(const rd_object *whole, const rd_part *part) {
  rd_object *object = rd_new_object(whole->ctx, part->type);
  if (object) rd_share_leaves(whole->ctx, object->leaves, whole->leaves + part->first_leaf, part->type->leaf_count);
  return object;
}

/* A record from its fields, or an array of records from the arrays of its fields. */
static int rd_join(struct futhark_context *ctx, const rd_type *type, void *out, const void *const *fields) {
  if (type->kind == RD_ARRAY && !type->part_count)
    return rd_refuse(ctx, RD_MISUSE, "`%s` has no field to give it a shape", type->name);
  rd_object *object = rd_new_object(ctx, type);
  if (!object) return FUTHARK_OUT_OF_MEMORY;
  int code = rd_gather_parts(object, 0, fields);
  if (!code && type->kind == RD_ARRAY) code = rd_check_leaves(ctx, type, object->leaves, 0);
  return rd_deliver(object, code, out);
}

static int rd_project(struct futhark_context *ctx, const rd_type *type, void *out, const void *record, int field) {
  int code = rd_check(ctx, type, record);
  if (code) return code;
  rd_object *object = rd_part_of(record, &type->parts[field]);
  return object ? rd_deliver(object, 0, out) : FUTHARK_OUT_OF_MEMORY;
}

static int rd_variant(const void *sum) { return sum ? (u8)((const rd_object *)sum)->leaves->bits : -1; }

/* The extent for an axis of another variant: that of an axis of the payload that has the same size, if there is one. */
static i64 rd_blank_extent(const rd_object *sum, int variant, int wanted) {
  const rd_type *type = sum->type;
  if (!type->blank_shapes) return 0;
  int position = 0;
  for (int p = 0; p < type->part_count; p++) {
    const rd_part *part = &type->parts[p];
    for (int i = part->first_leaf; i < part->first_leaf + part->type->leaf_count; i++)
      for (int axis = 0; axis < type->leaves[i].rank; axis++, position++)
        if (part->variant == variant && type->equal_extents[position] == type->equal_extents[wanted])
          return sum->leaves[i].shape[axis];
  }
  return type->blank_shapes[wanted];
}

/* Gives the other variants arrays of zeros. */
static int rd_fill_blanks(rd_object *sum, int variant) {
  const rd_type *type = sum->type;
  int position = 0;
  for (int p = 0; p < type->part_count; p++) {
    const rd_part *part = &type->parts[p];
    for (int i = part->first_leaf; i < part->first_leaf + part->type->leaf_count; position += type->leaves[i++].rank) {
      if (part->variant == variant) continue;
      const rd_leaf *leaf = &type->leaves[i];
      rd_value *value = &sum->leaves[i];
      for (int axis = 0; axis < leaf->rank; axis++) value->shape[axis] = rd_blank_extent(sum, variant, position + axis);
      if (rd_fill(sum->ctx, leaf, value, NULL)) return FUTHARK_OUT_OF_MEMORY;
      memset(rd_contents(leaf, value), 0, rd_bytes_of(leaf, value));
    }
  }
  return 0;
}

static int rd_construct(struct futhark_context *ctx, const rd_type *type, int variant, void *out,
                        const void *const *payload) {
  rd_object *sum = rd_new_object(ctx, type);
  if (!sum) return FUTHARK_OUT_OF_MEMORY;
  sum->leaves->bits = variant;
  int code = rd_gather_parts(sum, variant, payload);
  return rd_deliver(sum, code ? code : rd_fill_blanks(sum, variant), out);
}

/* The user gets all of the payload or none. */
static int rd_destruct(struct futhark_context *ctx, const rd_type *type, int variant, void *const *outs,
                       const void *sum) {
  int code = rd_check(ctx, type, sum), count = 0;
  if (code) return code;
  if (rd_variant(sum) != variant)
    return rd_refuse(ctx, RD_MISUSE, "this `%s` is of variant %d, not %d", type->name, rd_variant(sum), variant);
  rd_object *payload[type->part_count + 1];
  for (int i = 0; i < type->part_count && !code; i++) {
    if (type->parts[i].variant != variant) continue;
    if (!outs[count]) code = rd_refuse(ctx, RD_MISUSE, "there is nowhere to put a `%s`", type->parts[i].type->name);
    else if ((payload[count] = rd_part_of(sum, &type->parts[i]))) count++;
    else code = FUTHARK_OUT_OF_MEMORY;
  }
  for (int i = 0; i < count; i++) rd_deliver(payload[i], code, outs[i]);
  return code;
}
