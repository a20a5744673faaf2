/* Runs the `main` of program.h, from []f32 to []f32, on the cells on standard input. It is both C and C++. */

#include "program.h"

#include <stdlib.h>

static float cells[1 << 17];

int main(void) {
  size_t count = fread(cells, sizeof *cells, sizeof cells / sizeof *cells, stdin);
  struct futhark_context_config *cfg = futhark_context_config_new();
  struct futhark_context *ctx = futhark_context_new(cfg);
  struct futhark_f32_1d *given = futhark_new_f32_1d(ctx, cells, count), *result = NULL;
  char *error = futhark_context_get_error(ctx);
  if (error) {
    fprintf(stderr, "No context. %s", error);
    return 1;
  }
  int code = futhark_entry_main(ctx, &result, given);
  if (code) fputs(futhark_context_get_error(ctx), stderr);
  else fwrite(futhark_values_raw_f32_1d(ctx, result), sizeof *cells, futhark_shape_f32_1d(ctx, result)[0], stdout);
  return code;
}
