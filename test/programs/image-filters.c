// A median filter, equalisation and a summed-area table, in padded arrays.
// RUN: %compare %s --seeds=1
// expect: all
#include <pemap.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define MAXW 128
#define CLAMP(v, lo, hi) ((v) < (lo) ? (lo) : (v) > (hi) ? (hi) : (v))
static uint8_t img[96][MAXW], out[96][MAXW];
static uint32_t sat[97][MAXW + 1];
static int W = 101, H = 77;
static void sort9(uint8_t *p) {
  for (int i = 1; i < 9; i++) {
    uint8_t v = p[i];
    int j = i;
    while (j > 0 && p[j - 1] > v)
      p[j] = p[j - 1], j--;
    p[j] = v;
  }
}
int main(int argc, char **argv) {
  W += argc;
  H += argc;
  int x, y;
  uint8_t win[9], lut[256];
  long hist[256] = {0}, run = 0;
  for (y = 0; y < H; y++)
    for (x = 0; x < W; x++)
      img[y][x] = (x * x + y * 7) % 200;
  PEMAP_LOOP_START;
  for (y = 0; y < H; y++)
    for (x = 0; x < W; x++) {
      int k = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
          win[k++] = img[CLAMP(y + dy, 0, H - 1)][CLAMP(x + dx, 0, W - 1)];
      sort9(win);
      out[y][x] = win[4];
    }
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (y = 0; y < H; y++)
    for (x = 0; x < W; x++)
      hist[out[y][x]]++;
  for (x = 0; x < 256; x++) {
    run += hist[x];
    lut[x] = run * 255 / (W * H);
  }
  for (y = 0; y < H; y++)
    for (x = 0; x < W; x++)
      out[y][x] = lut[out[y][x]];
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (y = 1; y <= H; y++)
    for (x = 1; x <= W; x++)
      sat[y][x] =
          out[y - 1][x - 1] + sat[y - 1][x] + sat[y][x - 1] - sat[y - 1][x - 1];
  PEMAP_LOOP_END;
  printf("%u %u\n", sat[H][W], sat[H / 2][W / 3]);
}
