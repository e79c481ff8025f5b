/* clang-tidy 14 cannot parse its own wrapper around CUDA 13's headers. This stands in for it, with
 * every function callable from both host and device. Nothing is ever compiled with it. */
#pragma once
#pragma clang system_header

#include <new>
#define __CLANG_CUDA_WRAPPERS_NEW
#pragma clang force_cuda_host_device begin

#define __CUDACC__
#define __CUDA_ARCH_LIST__ 750
#define __COMMON_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__

#include <crt/host_defines.h>
#undef __device__
#undef __host__
#undef __noinline__
#define __device__ __attribute__((host, device))
#define __host__ __device__

#include <__clang_cuda_builtin_vars.h>
#include <math.h>
#include <string.h>

template <class A, class B> auto min(A a, B b) -> decltype(a + b);
template <class A, class B> auto max(A a, B b) -> decltype(a + b);

#define __syncthreads __syncthreads_for_tidy
#include <cuda_runtime.h>

extern "C" cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0,
                                         cudaStream_t stream = nullptr);
