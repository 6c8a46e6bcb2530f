// Streams and pinned memory. Build with -DWORK='"code_search.h"' or
// '"pipeline.h"'.
#include WORK

int main(int argc, char **argv) {
  const int count = wants_large(argc, argv) ? LargeBatch : SmallBatch;
  const size_t bytes = count * sizeof(unsigned);
  unsigned *in[Batches], *out[Batches], *deviceIn[Batches], *deviceOut[Batches];
  for (int b = 0; b < Batches; ++b) {
    CHECK(cudaMallocHost(&in[b], bytes));
    CHECK(cudaMallocHost(&out[b], bytes));
    CHECK(cudaMalloc(&deviceIn[b], bytes));
    CHECK(cudaMalloc(&deviceOut[b], bytes));
  }
  cudaStream_t streams[Streams];
  for (cudaStream_t &stream : streams)
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  unsigned sum = 0;
  for (int round = 0; round < Rounds; ++round) {
    for (int b = 0; b < Batches; ++b)
      for (int i = 0; i < count; ++i)
        in[b][i] = inputFor(round, b, i);

    const double start = wall_time();
    for (int b = 0; b < Batches; ++b) {
      cudaStream_t stream = streams[b % Streams];
      CHECK(cudaMemcpyAsync(deviceIn[b], in[b], bytes, cudaMemcpyHostToDevice,
                            stream));
      process<<<blocksFor(count), Threads, 0, stream>>>(deviceIn[b],
                                                        deviceOut[b], count);
      CHECK(cudaMemcpyAsync(out[b], deviceOut[b], bytes, cudaMemcpyDeviceToHost,
                            stream));
    }
    CHECK(cudaDeviceSynchronize());
    for (int b = 0; b < Batches; ++b)
      sum += out[b][count - 1];
    reportRound(round, start);

    for (int b = 0; b < Batches; ++b)
      for (int i = 0; i < count; ++i)
        sum = sum * 31 + out[b][i];
  }
  printf("%u\n", sum);
}
