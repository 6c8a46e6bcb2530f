// Two boards in one array, a knapsack table and searches in text.
// RUN: %compare %s --seeds=1
// expect: all
#include <ctype.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define R 40
#define C 50
static char board[2][R][C];
static int dp[41][301];
static int max(int a, int b) { return a > b ? a : b; }
int main(int argc, char **argv) {
  int cur = 0, alive = 0, n = 39 + argc, W = 299 + argc, wt[40];
  for (int i = 0; i < 40; i++)
    wt[i] = 5 + i * 7 % 23;
  for (int i = 0; i < R * C; i++)
    board[0][i / C][i % C] = i * i % 7 < 2;
  PEMAP_LOOP_START;
  for (int g = 0; g < 5; g++) {
    alive = 0;
    for (int r = 0; r < R; r++)
      for (int c = 0; c < C; c++) {
        int k = 0;
        for (int a = -1; a < 2; a++)
          for (int b = -1; b < 2; b++)
            if (a || b)
              k += board[cur][(r + a + R) % R][(c + b + C) % C];
        alive += board[1 - cur][r][c] = k == 3 || (k == 2 && board[cur][r][c]);
      }
    cur ^= 1;
  }
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (int i = 1; i <= n; i++)
    for (int w = 0; w <= W; w++)
      dp[i][w] = w >= wt[i - 1]
                     ? max(dp[i - 1][w], dp[i - 1][w - wt[i - 1]] + i)
                     : dp[i - 1][w];
  PEMAP_LOOP_END;
  char *text = malloc(5001);
  const char *pat = argc > 5 ? argv[1] : "ca";
  for (int i = 0; i < 5000; i++)
    text[i] = "acgT "[i * i % 13 % 5];
  text[5000] = 0;
  size_t len = strlen(text), m = strlen(pat), hits = 0, words = 0,
         freq[256] = {0};
  PEMAP_LOOP_START;
  for (size_t i = 0; i + m <= len; i++) {
    size_t j = 0;
    while (j < m && text[i + j] == pat[j])
      j++;
    hits += j == m;
  }
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (size_t i = 0; i < len; i++) {
    freq[(unsigned char)text[i]]++;
    if (text[i] != ' ' && (i == 0 || text[i - 1] == ' '))
      words++;
  }
  PEMAP_LOOP_END;
  printf("%d %d %zu %zu %zu\n", alive, dp[n][W], hits, words, freq['a']);
}
