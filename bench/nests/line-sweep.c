// A recursive blur: forwards and backwards along rows, then along columns.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int height, int width, int passes,
                 double image[height][width]) {
#pragma scop
  for (int pass = 0; pass < passes; pass++) {
    for (int y = 0; y < height; y++) {
      for (int x = 1; x < width; x++)
        image[y][x] = 0.9 * image[y][x] + 0.1 * image[y][x - 1];
      for (int x = width - 2; x >= 0; x--)
        image[y][x] = 0.9 * image[y][x] + 0.1 * image[y][x + 1];
    }
    for (int x = 0; x < width; x++) {
      for (int y = 1; y < height; y++)
        image[y][x] = 0.9 * image[y][x] + 0.1 * image[y - 1][x];
      for (int y = height - 2; y >= 0; y--)
        image[y][x] = 0.9 * image[y][x] + 0.1 * image[y + 1][x];
    }
  }
#pragma endscop
}

static void flat(int height, int width, int passes, double *image) {
#pragma scop
  for (int pass = 0; pass < passes; pass++) {
    for (int y = 0; y < height; y++) {
      double *row = image + y * width;
      for (int x = 1; x < width; x++)
        row[x] = 0.9 * row[x] + 0.1 * row[x - 1];
      for (int x = width - 2; x >= 0; x--)
        row[x] = 0.9 * row[x] + 0.1 * row[x + 1];
    }
    for (int x = 0; x < width; x++) {
      double *column = image + x;
      for (int y = 1; y < height; y++)
        column[y * width] =
            0.9 * column[y * width] + 0.1 * column[(y - 1) * width];
      for (int y = height - 2; y >= 0; y--)
        column[y * width] =
            0.9 * column[y * width] + 0.1 * column[(y + 1) * width];
    }
  }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int height = (large ? 3000 : 40) + is_flat;
  int width = (large ? 4000 : 72) - is_flat, passes = large ? 20 : 2;
  void *image = noisy_double(height * width);
  double start = wall_time();
  if (is_flat)
    flat(height, width, passes, image);
  else
    tidy(height, width, passes, image);
  report_work(start, 64.0 * height * width * passes);
  digest_double(image, height * width);
}
