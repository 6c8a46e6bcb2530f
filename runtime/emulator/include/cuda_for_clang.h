// What Clang needs to parse a CUDA source against the emulator's header, in
// place of the toolkit's.
#ifndef PEMAP_EMULATOR_CUDA_FOR_CLANG_H
#define PEMAP_EMULATOR_CUDA_FOR_CLANG_H

// NOLINTBEGIN: the names are CUDA's.
#pragma clang system_header

#include <bits/c++config.h>

// Kernels may call the C library, as under nvcc. The macro keeps libstdc++ from
// adding parts of C++'s library, which later headers declare for the host only.
#pragma clang force_cuda_host_device begin
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include "cuda_builtins.h"
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <bits/std_abs.h>

// Clang has this one built in.
#define __syncthreads pemap_syncthreads
#include "cuda_runtime.h"
#undef __syncthreads
#pragma clang force_cuda_host_device end

#undef __host__
#undef __device__
#undef __global__
#undef __constant__
#undef __shared__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))

// After the attributes: under C++20 these bring in Clang's <new> for devices.
#include <math.h>
#include <stdlib.h>

// Which of these a launch calls depends on the toolkit's version, if any.
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0,
                                           cudaStream_t = 0);
extern "C" int cudaSetupArgument(const void *, size_t, size_t);
extern "C" int cudaLaunch(const void *);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, size_t,
                                cudaStream_t);
// NOLINTEND

#endif // PEMAP_EMULATOR_CUDA_FOR_CLANG_H
