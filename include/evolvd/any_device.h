/* Marks a function of a header that both C and CUDA kernels call. */
#ifndef EVOLVD_ANY_DEVICE_H
#define EVOLVD_ANY_DEVICE_H

#ifdef __CUDACC__
#define EV_ANY_DEVICE static __host__ __device__ __forceinline__
#else
#define EV_ANY_DEVICE static inline
#endif

#endif
