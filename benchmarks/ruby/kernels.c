/* The rivals of suites/kernels.rb: the same loops in C. The first argument of each is its result. */

#include <math.h>
#include <stdint.h>

void mandelbrot(int32_t *restrict counts, long n, long limit) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double cx = -2.0 + 3.0 * j / n, cy = -1.5 + 3.0 * i / n, x = 0.0, y = 0.0;
      long steps = 0;
      while (steps < limit && x * x + y * y <= 4.0) {
        double next = x * x - y * y + cx;
        y = 2.0 * x * y + cy;
        x = next;
        steps++;
      }
      counts[i * n + j] = steps;
    }
}

static void diffuse(double *restrict to, const double *restrict from, long n, double rate) {
  for (long i = 1; i < n - 1; i++)
    for (long j = 1; j < n - 1; j++) {
      const double *at = from + i * n + j;
      to[i * n + j] = at[0] + rate * (at[-n] + at[n] + at[-1] + at[1] - 4.0 * at[0]);
    }
}

void heat(double *u, double *v, long n, long steps, double rate) {
  for (long step = 0; step < steps; step++) step % 2 ? diffuse(u, v, n, rate) : diffuse(v, u, n, rate);
}

void sobel(float *restrict edges, const float *restrict image, long n) {
  for (long i = 1; i < n - 1; i++)
    for (long j = 1; j < n - 1; j++) {
      const float *w = image + i * n + j;
      float gx = w[-n + 1] + 2.0f * w[1] + w[n + 1] - w[-n - 1] - 2.0f * w[-1] - w[n - 1];
      float gy = w[n - 1] + 2.0f * w[n] + w[n + 1] - w[-n - 1] - 2.0f * w[-n] - w[-n + 1];
      edges[i * n + j] = sqrtf(gx * gx + gy * gy);
    }
}

/* The rule as the block has it. gcc makes branches of `||` and `&&`; with `|` and `&` it vectorises the loop. */
static inline uint8_t fate(const uint8_t *up, const uint8_t *row, const uint8_t *down, long left, long j, long right) {
  int around = up[left] + up[j] + up[right] + row[left] + row[right] + down[left] + down[j] + down[right];
  return around == 3 || (around == 2 && row[j] == 1) ? 1 : 0;
}

static void generation(uint8_t *restrict to, const uint8_t *restrict from, long n) {
  for (long i = 0; i < n; i++) {
    const uint8_t *up = from + (i + n - 1) % n * n, *row = from + i * n, *down = from + (i + 1) % n * n;
    to[i * n] = fate(up, row, down, n - 1, 0, 1);
    for (long j = 1; j < n - 1; j++) to[i * n + j] = fate(up, row, down, j - 1, j, j + 1);
    to[i * n + n - 1] = fate(up, row, down, n - 2, n - 1, 0);
  }
}

void life(uint8_t *board, uint8_t *spare, long n, long steps) {
  for (long step = 0; step < steps; step++) step % 2 ? generation(board, spare, n) : generation(spare, board, n);
}

static inline void order(double *a, double *b) {
  double low = *b < *a ? *b : *a, high = *a < *b ? *b : *a;
  *a = low;
  *b = high;
}

/* Nine cells go through a network of 25 comparisons, which has no branches. */
void median(double *restrict smooth, const double *restrict image, long n) {
  static const int pairs[25][2] = {{0, 3}, {1, 7}, {2, 5}, {4, 8}, {0, 7}, {2, 4}, {3, 8}, {5, 6}, {0, 2},
                                   {1, 3}, {4, 5}, {7, 8}, {1, 4}, {3, 6}, {5, 7}, {0, 1}, {2, 4}, {3, 5},
                                   {6, 8}, {2, 3}, {4, 5}, {6, 7}, {1, 2}, {3, 4}, {5, 6}};
  for (long i = 1; i < n - 1; i++)
    for (long j = 1; j < n - 1; j++) {
      double w[9];
      for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++) w[3 * row + column] = image[(i + row - 1) * n + j + column - 1];
#pragma GCC unroll 25
      for (int k = 0; k < 25; k++) order(&w[pairs[k][0]], &w[pairs[k][1]]);
      smooth[i * n + j] = w[4];
    }
}

void kepler(double *restrict anomaly, const double *restrict mean, const double *restrict eccentricity, long n) {
  for (long i = 0; i < n; i++) {
    double guess = mean[i];
    for (int pass = 0; pass < 50; pass++) {
      double change = (guess - eccentricity[i] * sin(guess) - mean[i]) / (1.0 - eccentricity[i] * cos(guess));
      guess -= change;
      if (fabs(change) < 1e-12) break;
    }
    anomaly[i] = guess;
  }
}

void tridiagonal(double *restrict x, const double *restrict lower, const double *restrict diagonal,
                 const double *restrict upper, const double *restrict right, long systems, long n) {
  double factor[n];
  for (long s = 0; s < systems; s++, x += n, lower += n, diagonal += n, upper += n, right += n) {
    factor[0] = upper[0] / diagonal[0];
    x[0] = right[0] / diagonal[0];
    for (long k = 1; k < n; k++) {
      double pivot = diagonal[k] - lower[k] * factor[k - 1];
      factor[k] = upper[k] / pivot;
      x[k] = (right[k] - lower[k] * x[k - 1]) / pivot;
    }
    for (long k = n - 2; k >= 0; k--) x[k] -= factor[k] * x[k + 1];
  }
}

void grouped(double *restrict squares, double *restrict total, int64_t *restrict count, const int32_t *restrict group,
             const double *restrict value, long groups, long n) {
  for (long g = 0; g < groups; g++) squares[g] = total[g] = count[g] = 0;
  for (long i = 0; i < n; i++) {
    count[group[i]] += 1;
    total[group[i]] += value[i];
    squares[group[i]] += value[i] * value[i];
  }
}

/* The order of loops that a C programmer would choose, in which the innermost is vectorised. */
void product(double *restrict c, const double *restrict a, const double *restrict b, long n) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) c[i * n + j] = 0.0;
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  }
}

void smooth(double *restrict average, const double *restrict price, long n, double weight) {
  for (long i = 1; i < n; i++) average[i] = weight * price[i] + (1.0 - weight) * average[i - 1];
}

void option_prices(double *restrict price, const double *restrict spot, const double *restrict years, long n,
                   double strike, double rate, double volatility) {
  for (long i = 0; i < n; i++) {
    double spread = volatility * sqrt(years[i]);
    double d = (log(spot[i] / strike) + (rate + 0.5 * volatility * volatility) * years[i]) / spread;
    price[i] = 0.5 * (spot[i] * erfc(-d * M_SQRT1_2) -
                      strike * exp(-rate * years[i]) * erfc((spread - d) * M_SQRT1_2));
  }
}

void potentials(double *restrict potential, const double *restrict x, const double *restrict y,
                const double *restrict z, long n) {
  for (long i = 0; i < n; i++) {
    double total = 0.0;
    for (long j = 0; j < n; j++) {
      double dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
      total += 1.0 / sqrt(dx * dx + dy * dy + dz * dz + 1e-6);
    }
    potential[i] = total;
  }
}
