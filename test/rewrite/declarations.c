// Declarations, initialisers and jumps that C++ would reject.
// RUN: %cc -w -O2 %s -o %t.plain -lm
// RUN: pemap-cc -w %s -o %t.cu
// RUN: %{prints-the-same}
#include <signal.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>

_Static_assert(sizeof(int) == 4, "int");
static _Thread_local int per_thread = 3;
static alignas(64) char line[64];
static char _Alignas(double) cell[8];
static noreturn void die(void) { exit(1); }

int tentative;
int tentative, other;
int tentative = 4;
static int later[];
static const char *const words[2];
static int peek(void) { return later[1] + words[0][0]; }
static int later[] = {5, 6};
static const char *const words[2] = {"one", "two"};
const int zero;
extern inline int twice(int x) { return 2 * x; }

struct outer {
  struct inner {
    int x, y;
  } from, to;
  enum { LOW, HIGH } level;
  union {
    int whole;
    struct {
      short low, high;
    };
  };
  struct {
    int depth;
  } *extra;
  char tag[3];
};
typedef int length;
struct rod {
  length length;
  length width;
};
typedef struct node *node;
struct node {
  node next;
  const int key;
};
struct nothing {};
struct packet {
  int size;
  short payload[];
};
static struct packet packet = {2, {7, 8}};
static struct made { int value; } make(void) { return (struct made){11}; }

static const int sparse[] = {[6] = 40, [1] = 15, 16, [4] = -9};
static const char *const names[] = {
    [HIGH] = "high", // Comments stay.
    [LOW] = "low",
};
static int filled[6] = {[0 ... 3] = 5, [2] = 1};
static int *primes = (int[]){2, 3, 5};
static struct inner *corner = &(struct inner){.y = 9};
static struct inner grid[2][2] = {[1][0].y = 3, {4, 5}, [0] = {{1}}};

typedef union {
  float v[3];
  struct {
    float x, y, z;
  };
} vector;
static vector up = {.y = 1, .x = 2}, axes[] = {{.z = 3}, [2].x = 4};
static const const int twice_const = 1;

static void on_signal(int number, siginfo_t *details, void *context) {}

static void initialisers(int n) {
  struct outer o = {.to.y = 2, .from = {1, 2}, .from.x = 6, .tag = "abc", .high = 1};
  struct inner in = {.y = n, .x = n * 1.5};
  struct sigaction action = {.sa_flags = SA_SIGINFO, .sa_sigaction = on_signal};
  float reals[] = {n, 0.1, n / 3.0, 16777217};
  unsigned char bytes[] = {-1, 300, n, 'a'};
  char exact[2] = {"hi"}, rows[2][2] = {"ab", "c\377"};
  struct node fixed;
  o.level = 1;
  o.extra = malloc(sizeof *o.extra);
  printf("%d %d %d %.3s %d %d %d %d\n", o.to.y, o.from.x, o.from.y, o.tag, o.whole,
         o.level == HIGH, in.x, action.sa_sigaction == on_signal);
  printf("%g %.9g %.9g %.9g %d %d %.2s %d\n", reals[0], reals[1], reals[2], reals[3],
         bytes[0], bytes[1], exact, rows[1][1]);
  printf("%zu %d %d %s %d %d %d %d %d %d\n", sizeof sparse, sparse[2], sparse[4],
         names[0], filled[2], filled[3], primes[2], corner->y, grid[1][0].y,
         grid[1][1].y);
  vector side = (vector){.z = n, .y = 2};
  printf("%g %g %g %g %d\n", up.x, up.z, axes[2].x, side.v[2], twice_const);
#pragma GCC unroll 2
  for (int i = 0; i < (int[]){1, 2}[1]; i++)
    puts("unrolled");
  int *kept[2];
  for (int i = 0; i < 2; i++) {
    int *fresh = (int[3]){i, [2] = n};
    struct inner *p = &(struct inner){.y = fresh[2]++};
    char **words = (char *[]){"left", "right"};
    int i = *&(int){4};
    kept[0] = fresh;
    printf("%d %d %d %s %zu\n", kept[0][0] + i, fresh[2], p->y, words[1],
           sizeof((int[]){1, 2, 3}));
  }
  free(o.extra);
}

static int jumps(int n) {
  if (n < 0)
    goto out;
  const int doubled = n * 2, *at = &doubled;
  int table[] = {1, 2, n};
  struct inner point = {.y = n};
  switch (n) {
  case 1:;
    int local = *at + table[2];
    n = local;
  case 2:
    local = n;
    n = local + point.y;
  }
out:
  return n;
}

static double trace(int n, int m, const double a[static n][m], int unused[const n]);
static double trace(int n, int m, const double a[static n][m], int unused[const n]) {
  m = 0;
  double sum = sizeof *a;
  for (register int i = 0; i < n; i++)
    sum += a[i][i];
  return sum;
}

static void arrays(int n, int m) {
  double(*restrict a)[m] = malloc(sizeof(double[n][m]));
  double fixed[2][2] = {{1, 2}, {3, 4}};
  double(*b)[m];
  double (*f)(int n, int m, const double[n][m], int *) = trace;
  for (auto int i = 0; i < n * m; i++)
    a[i / m][i % m] = i;
  b = n ? a + 1 : a;
  printf("%g %g %td %d\n", trace(n, m, a, &n), f(2, 2, fixed, &n), b - a, a == b);
  typedef int row[n];
  n = 100;
  printf("%zu\n", sizeof(row));
  free(a);
}

static int dispatch(int code) {
  static const void *const targets[] = {&&first, &&second};
  goto *targets[code];
first:;
  int result = 4;
second:
  result = code;
  return result;
}

static int forgets(int n) {
  if (n)
    return n;
  puts("nothing to return");
}

int main(void) {
  struct rod r = {1, 2};
  struct node end = {0, 5};
  node head = &end;
  if (!head)
    die();
  printf("%d %d %d %d %d %d %d\n", per_thread, (int)((uintptr_t)line % 64),
         (int)((uintptr_t)cell % 8), tentative + other, peek(), zero, twice(4));
  printf("%d %d %zu %d %d %zu\n", r.width, head->key, sizeof(struct nothing),
         packet.payload[1], make().value, sizeof(struct { char c[5]; }));
  initialisers(3);
  printf("%d %d %d %d\n", jumps(-1), jumps(1), jumps(2), dispatch(1));
  arrays(3, 4);
  forgets(0);
}
