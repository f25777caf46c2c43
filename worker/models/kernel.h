// Marks for the few loops that erode writes itself.
#pragma once

#ifdef __CUDACC__
#define ERODE_KERNEL __host__ __device__ __forceinline__
#else
#define ERODE_KERNEL [[gnu::always_inline]] inline
#endif

// Compiles a loop for each vector width, and picks one when the program starts.
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define ERODE_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define ERODE_VECTORIZED
#endif
