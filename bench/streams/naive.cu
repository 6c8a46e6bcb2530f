// Copy, launch, copy back. Build with -DWORK='"code_search.h"' or
// '"pipeline.h"'.
#include WORK

int main(int argc, char **argv) {
  const int count = wants_large(argc, argv) ? LargeBatch : SmallBatch;
  const size_t bytes = count * sizeof(unsigned);
  unsigned *in[Batches], *out[Batches], *deviceIn, *deviceOut;
  for (int b = 0; b < Batches; ++b) {
    in[b] = (unsigned *)malloc(bytes);
    out[b] = (unsigned *)malloc(bytes);
  }
  CHECK(cudaMalloc(&deviceIn, bytes));
  CHECK(cudaMalloc(&deviceOut, bytes));

  unsigned sum = 0;
  for (int round = 0; round < Rounds; ++round) {
    for (int b = 0; b < Batches; ++b)
      for (int i = 0; i < count; ++i)
        in[b][i] = inputFor(round, b, i);

    const double start = wall_time();
    for (int b = 0; b < Batches; ++b) {
      CHECK(cudaMemcpy(deviceIn, in[b], bytes, cudaMemcpyHostToDevice));
      process<<<blocksFor(count), Threads>>>(deviceIn, deviceOut, count);
      CHECK(cudaMemcpy(out[b], deviceOut, bytes, cudaMemcpyDeviceToHost));
    }
    for (int b = 0; b < Batches; ++b)
      sum += out[b][count - 1];
    reportRound(round, start);

    for (int b = 0; b < Batches; ++b)
      for (int i = 0; i < count; ++i)
        sum = sum * 31 + out[b][i];
  }
  printf("%u\n", sum);
}
