// The stand-in's constants are the toolkit's: both compile this file.
// REQUIRES: nvcc
// RUN: nvcc -c %s -o %t.o
// RUN: %emulatexx -c %s -o %t.o
static_assert(cudaErrorInvalidValue == 1 && cudaErrorMemoryAllocation == 2 &&
              cudaErrorInitializationError == 3 &&
              cudaErrorCudartUnloading == 4 &&
              cudaErrorInvalidConfiguration == 9 &&
              cudaErrorInvalidPitchValue == 12 &&
              cudaErrorInvalidMemcpyDirection == 21 &&
              cudaErrorInsufficientDriver == 35 && cudaErrorNoDevice == 100 &&
              cudaErrorInvalidDevice == 101 &&
              cudaErrorNoKernelImageForDevice == 209 &&
              cudaErrorInvalidResourceHandle == 400 &&
              cudaErrorNotReady == 600 && cudaErrorLaunchOutOfResources == 701);
static_assert(cudaMemcpyHostToDevice == 1 && cudaMemcpyDeviceToHost == 2 &&
              cudaMemcpyDeviceToDevice == 3 && cudaMemcpyDefault == 4);
static_assert(cudaStreamNonBlocking == 1 && cudaEventBlockingSync == 1 &&
              cudaEventDisableTiming == 2 && cudaHostAllocMapped == 2);
static_assert(cudaDevAttrMaxGridDimX == 5 && cudaDevAttrWarpSize == 10 &&
              cudaDevAttrMaxPitch == 11 &&
              cudaDevAttrMultiProcessorCount == 16 &&
              cudaDevAttrMaxThreadsPerMultiProcessor == 39 &&
              cudaDevAttrComputeCapabilityMajor == 75);
