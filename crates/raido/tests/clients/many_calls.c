/* Makes as many calls as its argument says, half of which fail, and then prints the system's account of the process. */

#include "whole_api.h"

#include <stdlib.h>

int main(int count, char **arguments) {
  struct futhark_context_config *cfg = futhark_context_config_new();
  struct futhark_context *ctx = futhark_context_new(cfg);
  for (long call = 0; call < atol(arguments[count - 1]); call++) {
    struct futhark_i64_1d *is = futhark_new_i64_1d(ctx, (int64_t[]){0, 1 + call % 2}, 2);
    struct futhark_f64_1d *xs = futhark_new_f64_1d(ctx, (double[]){0.5, 1.5}, 2), *picked;
    if (futhark_entry_pick(ctx, &picked, xs, is) != (call % 2 ? FUTHARK_PROGRAM_ERROR : FUTHARK_SUCCESS)) return 1;
    if (call % 2) free(futhark_context_get_error(ctx));
    else futhark_free_f64_1d(ctx, picked);
    futhark_free_i64_1d(ctx, is);
    futhark_free_f64_1d(ctx, xs);
  }
  FILE *status = fopen("/proc/self/status", "r");
  for (int character; (character = getc(status)) != EOF;) putchar(character);
}
