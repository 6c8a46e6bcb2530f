/* Definitions without prototypes, implicit declarations and implicit int.
   RUN: %cc -w -O2 -std=gnu89 %s -o %t.plain -lm
   RUN: pemap-cc -w -std=gnu89 -Wno-return-mismatch %s -o %t.cu
   RUN: %{prints-the-same}
*/
#include <stdio.h>

extern double sqrt();
char *getenv();
double scale();
static count = 2, *where = &count;
int (*hook)();

int none() { return 1; }

static narrow(c, x, n)
char c;
float x;
{
  if (n < 0)
    return;
  return c + (int)x + n + sizeof c + sizeof x;
}

main(argc, argv)
char **argv;
{
  register i = abs(-3);
  int new = later(4);
  hook = none;
  printf("%d ", hook());
  hook = later;
  narrow(0, 0.0, -1);
  printf("%d %d %d %g %g\n", (*hook)(i), new, narrow(300, 2.5, *where), sqrt(4.0),
         scale(1.5f, argv));
  printf("%d %d\n", atoi("12"), getenv("PEMAP_NO_SUCH_VARIABLE") == 0);
  return 0;
}

later(n) { return n + 1; }

double scale(x, unused)
double x;
void *unused;
{
  return 2 * x;
}
