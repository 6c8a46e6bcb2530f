// No CUDA call. Build with -DWORK='"code_search.h"' or '"pipeline.h"'.
#include WORK

int main(int argc, char **argv) {
  const int count = wants_large(argc, argv) ? LargeBatch : SmallBatch;
  const size_t bytes = count * sizeof(unsigned);
  __download__ unsigned *in[Batches];
  __readback__ unsigned *out[Batches];
  for (int b = 0; b < Batches; ++b) {
    in[b] = (unsigned *)malloc(bytes);
    out[b] = (unsigned *)malloc(bytes);
  }

  unsigned sum = 0;
  for (int round = 0; round < Rounds; ++round) {
    for (int b = 0; b < Batches; ++b)
      for (int i = 0; i < count; ++i)
        in[b][i] = inputFor(round, b, i);

    const double start = wall_time();
    for (int b = 0; b < Batches; ++b)
      process<<<blocksFor(count), Threads>>>(in[b], out[b], count);
    for (int b = 0; b < Batches; ++b)
      sum += out[b][count - 1];
    reportRound(round, start);

    for (int b = 0; b < Batches; ++b)
      for (int i = 0; i < count; ++i)
        sum = sum * 31 + out[b][i];
  }
  printf("%u\n", sum);
}
