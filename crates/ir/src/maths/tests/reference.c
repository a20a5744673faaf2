// The judge of the accuracy tests: the C library in long double, which Rust cannot call.
//
// Built with -DFUNCTIONS="UNARY(exp) BINARY(pow) ...". Run as `reference NAME TYPE`, it reads records of
// three doubles (x, y and a result), and writes each result's error in ULP as a double. A wrong
// zero, infinity, NaN or sign is an infinite error.

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef long double real;

static const real PI = 3.14159265358979323846264338327950288L;

static real own_sinpi(real x) {
    real r = remainderl(x, 2);
    if (fabsl(r) > 0.5L) r = copysignl(1, r) - r;
    return r == 0 ? x * 0 : sinl(PI * r);
}

static real own_cospi(real x) { return sinl(PI * (0.5L - fabsl(remainderl(x, 2)))); }

#define sinpil own_sinpi
#define cospil own_cospi
#define tanpil(x) (own_sinpi(x) / own_cospi(x))

static real exact(const char *name, real x, real y) {
#define UNARY(function) if (!strcmp(name, #function)) return function##l(x);
#define BINARY(function) if (!strcmp(name, #function)) return function##l(x, y);
    FUNCTIONS
    return NAN;
}

static double ulps(real result, real truth, int single) {
    real nearest = single ? (float)truth : (double)truth;
    if (isnan(truth) || isnan(result)) return isnan(truth) && isnan(result) ? 0 : INFINITY;
    if (!signbit(truth) != !signbit(result)) return INFINITY;
    if (truth == 0 || isinf(nearest)) return result == nearest ? 0 : INFINITY;
    int exponent = ilogbl(fmaxl(fabsl(truth), single ? FLT_MIN : DBL_MIN));
    return ldexpl(fabsl(result - truth), (single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1 - exponent);
}

int main(int count, char **args) {
    if (count != 3) return 2;
    double record[3];
    while (fread(record, sizeof record, 1, stdin) == 1) {
        double error = ulps(record[2], exact(args[1], record[0], record[1]), !strcmp(args[2], "f32"));
        fwrite(&error, sizeof error, 1, stdout);
    }
    return 0;
}
