/* Uses every function of the library of whole_api.fut, rightly and wrongly, and frees all that it is given. */

#define _POSIX_C_SOURCE 200809L
#include "whole_api.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(FUTHARK_BACKEND_c) || defined(FUTHARK_BACKEND_multicore)
#define ON_CPU 1
#else
#define ON_CPU 0
#endif

/* Enough for a loop to be shared between threads. */
enum { MANY = 100000 };

static struct futhark_context_config *cfg;
static struct futhark_context *ctx;

static void expect(bool holds, int line, const char *text) {
  if (holds) return;
  char *error = futhark_context_get_error(ctx);
  fprintf(stderr, "line %d: %s\n%s", line, text, error ? error : "");
  exit(1);
}

/* Takes the error, which is there only once. */
static bool says(const char *phrase) {
  char *error = futhark_context_get_error(ctx);
  bool found = error && strstr(error, phrase) && !futhark_context_get_error(ctx);
  if (!found) fprintf(stderr, "the error is: %s\n", error ? error : "none");
  free(error);
  return found;
}

#define EXPECT(condition) expect(condition, __LINE__, #condition)
#define OK(call) EXPECT((call) == FUTHARK_SUCCESS)
#define FAILS(call, result, phrase) EXPECT((call) == (result) && says(phrase))

static struct futhark_i32_1d *ints(int32_t a, int32_t b, int32_t c) {
  return futhark_new_i32_1d(ctx, (int32_t[]){a, b, c}, 3);
}

/* Compares an array of three, and frees it. */
static bool are(struct futhark_i32_1d *array, int32_t a, int32_t b, int32_t c) {
  int32_t cells[3];
  EXPECT(futhark_shape_i32_1d(ctx, array)[0] == 3);
  OK(futhark_values_i32_1d(ctx, array, cells));
  OK(futhark_free_i32_1d(ctx, array));
  return cells[0] == a && cells[1] == b && cells[2] == c;
}

static void arrays(void) {
  struct futhark_i64_2d *grid, *untouched = NULL;
  int64_t cell = 0;
  OK(futhark_entry_grid(ctx, &grid, 3, 4));
  EXPECT(futhark_shape_i64_2d(ctx, grid)[1] == 4);
  OK(futhark_index_i64_2d(ctx, &cell, grid, 2, 3));
  EXPECT(cell == 23 && ((int64_t *)futhark_values_raw_i64_2d(ctx, grid))[5] == 11);
  FAILS(futhark_index_i64_2d(ctx, &cell, grid, 0, 4), 1, "Index [0, 4] out of bounds for array of shape [3][4]");
  FAILS(futhark_index_i64_2d(ctx, &cell, grid, -1, 0), 1, "out of bounds");
  FAILS(futhark_values_i64_2d(ctx, grid, NULL), 1, "null");
  OK(futhark_free_i64_2d(ctx, grid));

  EXPECT((grid = futhark_new_i64_2d(ctx, NULL, 0, INT64_MAX)) != NULL);
  OK(futhark_values_i64_2d(ctx, grid, NULL));
  OK(futhark_free_i64_2d(ctx, grid));
  FAILS(futhark_new_i64_2d(ctx, &cell, -1, 1), NULL, "extent -1");
  FAILS(futhark_new_i64_2d(ctx, &cell, INT64_MAX, 2), NULL, "overflows");
  FAILS(futhark_entry_grid(ctx, &untouched, 1 << 30, 1 << 25), FUTHARK_OUT_OF_MEMORY, "of memory");
  FAILS(futhark_entry_grid(ctx, NULL, 1, 1), FUTHARK_PROGRAM_ERROR, "nowhere");
  EXPECT(!untouched);
  OK(futhark_free_i64_2d(ctx, NULL));
}

static void aliases(void) {
  struct futhark_i32_1d *xs = ints(1, 2, 3), *same, *fresh, *bumped, *tail;
  struct futhark_opaque_tup3_arr1d_i32_tup0_arr1d_i32 *both;
  OK(futhark_entry_same(ctx, &same, xs));
  OK(futhark_entry_fresh(ctx, &fresh, xs));
  OK(futhark_entry_twice(ctx, &both, xs));
  EXPECT(!ON_CPU || futhark_values_raw_i32_1d(ctx, same) == futhark_values_raw_i32_1d(ctx, xs));
  *(int32_t *)futhark_values_raw_i32_1d(ctx, fresh) = 9;
  OK(futhark_entry_bump(ctx, &bumped, xs, 1));
  FAILS(futhark_entry_same(ctx, &tail, xs), FUTHARK_PROGRAM_ERROR, "has been consumed");
  FAILS(futhark_entry_same(ctx, &tail, NULL), FUTHARK_PROGRAM_ERROR, "is null");
  OK(futhark_free_i32_1d(ctx, xs));
  EXPECT(are(same, 1, 2, 3) && are(fresh, 9, 2, 3));
  OK(futhark_project_opaque_tup3_arr1d_i32_tup0_arr1d_i32_2(ctx, &tail, both));
  OK(futhark_free_opaque_tup3_arr1d_i32_tup0_arr1d_i32(ctx, both));
  OK(futhark_context_clear_caches(ctx));
  EXPECT(futhark_shape_i32_1d(ctx, tail)[0] == 2 && *(int32_t *)futhark_values_raw_i32_1d(ctx, tail) == 2);
  OK(futhark_free_i32_1d(ctx, tail));

  unsigned char *cells = futhark_values_raw_i32_1d(ctx, bumped);
  OK(futhark_entry_bump(ctx, &xs, bumped, 2));
  EXPECT(!ON_CPU || futhark_values_raw_i32_1d(ctx, xs) == cells);
  OK(futhark_free_i32_1d(ctx, bumped));
  OK(futhark_entry_add_to(ctx, &bumped, xs, xs));
  OK(futhark_free_i32_1d(ctx, xs));
  EXPECT(are(bumped, 5, 6, 5));

  xs = ints(1, 2, 3);
  FAILS(futhark_entry_bump(ctx, &bumped, xs, 3), FUTHARK_PROGRAM_ERROR, "out of bounds");
  OK(futhark_free_i32_1d(ctx, xs));
}

static void raw_arrays(void) {
  int32_t *own = calloc(3, sizeof *own);
  struct futhark_i32_1d *raw = futhark_new_raw_i32_1d(ctx, (unsigned char *)own, 3), *same, *bumped;
  own[2] = 7;
  OK(futhark_entry_same(ctx, &same, raw));
  OK(futhark_entry_bump(ctx, &bumped, raw, 0));
  OK(futhark_free_i32_1d(ctx, raw));
  EXPECT(own[0] == 0);
  free(own);
  EXPECT(are(same, 0, 0, 7) && are(bumped, 1, 0, 7));
}

/* Every byte matters, and none beyond the last is read. */
static void stored(const struct futhark_opaque_track *track) {
  void *bytes = NULL, *again;
  size_t size, asked;
  OK(futhark_store_opaque_track(ctx, track, NULL, &asked));
  OK(futhark_store_opaque_track(ctx, track, &bytes, &size));
  struct futhark_opaque_track *restored = futhark_restore_opaque_track(ctx, bytes);
  again = malloc(asked);
  OK(futhark_store_opaque_track(ctx, restored, &again, &asked));
  EXPECT(asked == size && !memcmp(bytes, again, size));
  OK(futhark_free_opaque_track(ctx, restored));
  FAILS(futhark_restore_opaque_shape(ctx, bytes), NULL, "not those of a `shape`");
  FAILS(futhark_restore_opaque_track(ctx, ""), NULL, "no stored value");
  for (size_t at = 0; at < size; at++) {
    ((char *)again)[at] ^= 4;
    FAILS(futhark_restore_opaque_track(ctx, again), NULL, "damaged");
    ((char *)again)[at] ^= 4;
  }

  /* As a server stores it: the first leaf is the name of two letters, and the second has 3 cells. */
  char *leaves = strchr(bytes, '\n') + 1;
  EXPECT((restored = futhark_restore_opaque_track(ctx, leaves)) != NULL);
  OK(futhark_free_opaque_track(ctx, restored));
  leaves[7 + 8 + 2 + 7 + 8 + 12 + 7] = 2;
  FAILS(futhark_restore_opaque_track(ctx, leaves), NULL, "extents 3 and 2");
  free(bytes);
  free(again);
}

static void records(void) {
  struct futhark_f32_1d *xs = futhark_new_f32_1d(ctx, (float[]){1, 2, 3}, 3), *none = futhark_new_f32_1d(ctx, NULL, 0);
  struct futhark_u8_1d *name = futhark_new_u8_1d(ctx, (const uint8_t *)"ab", 2);
  struct futhark_opaque_arr1d_point *points;
  struct futhark_opaque_point *by, *point;
  struct futhark_opaque_track *track, *shifted;
  float x, y;
  FAILS(futhark_zip_opaque_arr1d_point(ctx, &points, xs, none), 1, "extents 3 and 0");
  OK(futhark_zip_opaque_arr1d_point(ctx, &points, xs, xs));
  OK(futhark_new_opaque_point(ctx, &by, 10, 20));
  FAILS(futhark_set_opaque_arr1d_point(ctx, points, by, 3), 1, "out of bounds");
  OK(futhark_set_opaque_arr1d_point(ctx, points, by, 1));
  OK(futhark_index_f32_1d(ctx, &x, xs, 1));
  EXPECT(x == 2 && futhark_shape_opaque_arr1d_point(ctx, points)[0] == 3);
  FAILS(futhark_new_opaque_track(ctx, &track, name, NULL), FUTHARK_PROGRAM_ERROR, "`[]point` is null");
  OK(futhark_new_opaque_track(ctx, &track, name, points));
  OK(futhark_free_opaque_arr1d_point(ctx, points) | futhark_free_f32_1d(ctx, xs) | futhark_free_f32_1d(ctx, none));
  OK(futhark_free_u8_1d(ctx, name));

  OK(futhark_entry_shift(ctx, &shifted, track, by));
  OK(futhark_free_opaque_track(ctx, track) | futhark_free_opaque_point(ctx, by));
  stored(shifted);
  OK(futhark_project_opaque_track_points(ctx, &points, shifted));
  OK(futhark_free_opaque_track(ctx, shifted));
  OK(futhark_index_opaque_arr1d_point(ctx, &point, points, 1));
  OK(futhark_project_opaque_point_x(ctx, &x, point) | futhark_project_opaque_point_y(ctx, &y, point));
  EXPECT(x == 20 && y == 40);
  OK(futhark_project_opaque_arr1d_point_y(ctx, &xs, points));
  OK(futhark_free_opaque_arr1d_point(ctx, points) | futhark_free_opaque_point(ctx, point));
  OK(futhark_index_f32_1d(ctx, &y, xs, 2) | futhark_free_f32_1d(ctx, xs));
  EXPECT(y == 23);
}

static void sums(void) {
  const uint16_t two = 0x4000;
  struct futhark_i32_1d *sides = futhark_new_i32_1d(ctx, (int32_t[]){4, 5}, 2), *three = ints(1, 2, 3);
  struct futhark_opaque_point *centre;
  struct futhark_opaque_shape *shapes[4], *wrong;
  OK(futhark_new_opaque_point(ctx, &centre, 1, 2));
  OK(futhark_new_opaque_shape_blank(ctx, &shapes[0]));
  OK(futhark_new_opaque_shape_disc(ctx, &shapes[1], centre, two));
  OK(futhark_new_opaque_shape_box(ctx, &shapes[2], sides) | futhark_new_opaque_shape_box(ctx, &wrong, three));
  OK(futhark_free_opaque_point(ctx, centre) | futhark_free_i32_1d(ctx, sides) | futhark_free_i32_1d(ctx, three));

  uint16_t radius;
  float areas[4];
  EXPECT(futhark_variant_opaque_shape(ctx, shapes[1]) == 2);
  FAILS(futhark_destruct_opaque_shape_box(ctx, &sides, shapes[1]), 1, "variant 2, not 1");
  FAILS(futhark_destruct_opaque_shape_disc(ctx, &centre, NULL, shapes[1]), 1, "nowhere");
  OK(futhark_destruct_opaque_shape_blank(ctx, shapes[0]));
  OK(futhark_destruct_opaque_shape_disc(ctx, &centre, &radius, shapes[1]));
  EXPECT(radius == two && !futhark_free_opaque_point(ctx, centre));
  FAILS(futhark_entry_area(ctx, areas, wrong), FUTHARK_PROGRAM_ERROR, "invalid sizes");

  struct futhark_opaque_arr2d_shape *square;
  struct futhark_f32_2d *results;
  shapes[3] = wrong;
  FAILS(futhark_new_opaque_arr2d_shape(ctx, &square, shapes, 2, 2), 1, "shape [3], where the others have [2]");
  shapes[3] = shapes[0];
  OK(futhark_new_opaque_arr2d_shape(ctx, &square, shapes, 2, 2));
  FAILS(futhark_set_opaque_arr2d_shape(ctx, square, wrong, 1, 1), 1, "shape [3]");
  OK(futhark_index_opaque_arr2d_shape(ctx, &shapes[3], square, 1, 0));
  OK(futhark_set_opaque_arr2d_shape(ctx, square, shapes[3], 1, 1));
  OK(futhark_entry_areas(ctx, &results, square));
  OK(futhark_values_f32_2d(ctx, results, areas));
  EXPECT(areas[0] == 0 && areas[1] == 12 && areas[2] == 20 && areas[3] == 20);
  for (int i = 0; i < 4; i++) OK(futhark_free_opaque_shape(ctx, shapes[i]));
  OK(futhark_free_opaque_shape(ctx, wrong) | futhark_free_opaque_arr2d_shape(ctx, square));
  OK(futhark_free_f32_2d(ctx, results));
}

static void variants_that_share_a_size(void) {
  struct futhark_i32_1d *counts = ints(1, 2, 3);
  struct futhark_opaque_column *column;
  int64_t height;
  OK(futhark_new_opaque_column_counts(ctx, &column, counts));
  OK(futhark_entry_height(ctx, &height, column));
  EXPECT(height == 3);
  OK(futhark_free_opaque_column(ctx, column) | futhark_free_i32_1d(ctx, counts));
}

static void names_and_units(void) {
  struct futhark_opaque_awkward *awkward, *flipped;
  int8_t small;
  bool truth;
  OK(futhark_new_opaque_awkward(ctx, &awkward, -5, false, 9));
  OK(futhark_entry_flipzq_2(ctx, &flipped, awkward));
  OK(futhark_entry_flipzq(ctx, &small, flipped));
  OK(futhark_project_opaque_awkward_xzq(ctx, &truth, flipped));
  EXPECT(small == -5 && truth);
  OK(futhark_free_opaque_awkward(ctx, awkward) | futhark_free_opaque_awkward(ctx, flipped));

  struct futhark_opaque_tup0 *unit;
  struct futhark_opaque_arr1d_tup0 *units;
  int64_t scaled;
  OK(futhark_entry_nothing(ctx, &unit, 0));
  OK(futhark_entry_scaled(ctx, &scaled, unit, 2));
  OK(futhark_entry_units(ctx, &units, 6));
  EXPECT(scaled == 35 && futhark_shape_opaque_arr1d_tup0(ctx, units)[0] == 6);
  OK(futhark_free_opaque_tup0(ctx, unit) | futhark_free_opaque_arr1d_tup0(ctx, units));
  FAILS(futhark_zip_opaque_arr1d_tup0(ctx, &units), 1, "no field");
}

/* Gathers MANY cells, of which all from `first_bad` on are out of bounds. */
static int pick(int64_t first_bad) {
  int64_t *indices = malloc(MANY * sizeof *indices);
  for (int64_t i = 0; i < MANY; i++) indices[i] = i < first_bad ? i % 2 : i;
  struct futhark_i64_1d *is = futhark_new_i64_1d(ctx, indices, MANY);
  struct futhark_f64_1d *xs = futhark_new_f64_1d(ctx, (double[]){0.5, 1.5}, 2), *picked = NULL;
  free(indices);
  int code = futhark_entry_pick(ctx, &picked, xs, is);
  for (int64_t i = 0; !code && i < MANY; i += 999)
    EXPECT(((double *)futhark_values_raw_f64_1d(ctx, picked))[i] == 0.5 + i % 2);
  OK(futhark_free_i64_1d(ctx, is) | futhark_free_f64_1d(ctx, xs) | futhark_free_f64_1d(ctx, picked));
  return code;
}

static void *pick_and_recurse(void *unused) {
  int64_t result;
  for (int round = 0; round < 3; round++) OK(pick(MANY));
  OK(futhark_entry_recurse(ctx, &result, 3));
  EXPECT(result == 18);
  return unused;
}

static void failures_and_threads(void) {
  FAILS(pick(40001), FUTHARK_PROGRAM_ERROR, "Error: Index [40001] out of bounds for array of shape [2].\n  at ");
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) OK(pthread_create(&threads[i], NULL, pick_and_recurse, NULL));
  for (int i = 0; i < 3; i++) OK(pthread_join(threads[i], NULL));
  int64_t result;
  FAILS(futhark_entry_recurse(ctx, &result, INT64_MAX), FUTHARK_PROGRAM_ERROR, "too deep");
}

static void forks(void) {
  int status;
  pid_t child = fork();
  OK(pick(MANY));
  if (!child) {
    futhark_context_free(ctx);
    futhark_context_config_free(cfg);
    _exit(0);
  }
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void two_contexts(void) {
  struct futhark_context_config *other_cfg = futhark_context_config_new();
  struct futhark_context *other = futhark_context_new(other_cfg);
  struct futhark_i32_1d *theirs = futhark_new_i32_1d(other, (int32_t[]){1}, 1), *result;
  FAILS(futhark_entry_same(ctx, &result, theirs), FUTHARK_PROGRAM_ERROR, "another context");
  FAILS(futhark_free_i32_1d(ctx, theirs), FUTHARK_PROGRAM_ERROR, "another context");
  OK(futhark_free_i32_1d(other, theirs));
  futhark_context_free(other);
  futhark_context_config_free(other_cfg);
}

static void log_and_report(void) {
  char *log, *report;
  size_t length;
  int64_t result;
  FILE *file = open_memstream(&log, &length);
  free(futhark_context_report(ctx));
  futhark_context_set_logging_file(ctx, file);
  futhark_context_config_set_logging(cfg, 1);
  futhark_context_pause_profiling(ctx);
  OK(pick(MANY));
  futhark_context_unpause_profiling(ctx);
  OK(futhark_entry_recurse(ctx, &result, 1));
  futhark_context_config_set_logging(cfg, 0);
  fclose(file);
  report = futhark_context_report(ctx);
  EXPECT(strstr(log, "\"pick\" took"));
  EXPECT(strstr(report, "\"events\":[{\"name\":\"recurse\"") && !strstr(report, "pick"));
  free(log);
  free(report);
}

static void configure(void) {
  cfg = futhark_context_config_new();
  futhark_context_config_set_debugging(cfg, 0);
  futhark_context_config_set_profiling(cfg, 1);
  futhark_context_config_set_cache_file(cfg, NULL);
  EXPECT(futhark_get_tuning_param_count() == 1 && !futhark_get_tuning_param_name(1));
  EXPECT(!strcmp(futhark_get_tuning_param_name(0), "scale") && !strcmp(futhark_get_tuning_param_class(0), "user"));
  EXPECT(futhark_context_config_set_tuning_param(cfg, "absent", 1) != 0);
  OK(futhark_context_config_set_tuning_param(cfg, "scale", 7));
#if defined(FUTHARK_BACKEND_multicore)
  futhark_context_config_set_num_threads(cfg, 3);
#elif !ON_CPU
  futhark_context_config_set_platform(cfg, NULL);
  futhark_context_config_set_device(cfg, "#0");
  futhark_context_config_set_default_group_size(cfg, 64);
  futhark_context_config_set_default_num_groups(cfg, 16);
  futhark_context_config_add_build_option(cfg, "-DFIRST");
  futhark_context_config_add_build_option(cfg, getenv("FURTHER_OPTION"));
#endif
}

int main(void) {
  configure();
  ctx = futhark_context_new(cfg);
  char *error = futhark_context_get_error(ctx);
  if (error) fputs(error, stderr);
  EXPECT(!error);
  arrays();
  aliases();
  raw_arrays();
  records();
  sums();
  variants_that_share_a_size();
  names_and_units();
  failures_and_threads();
  if (ON_CPU) forks();
  two_contexts();
  log_and_report();
  OK(futhark_context_sync(ctx));
  futhark_context_free(ctx);
  futhark_context_config_free(cfg);
}
