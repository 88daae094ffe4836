/* Only the types. The intrinsics are used only in the bodies of functions, which are skipped. */
#pragma once
#define __unboxed_vector(size) __attribute__((vector_size(size), aligned(size)))
typedef long long __m64 __unboxed_vector(8), __m128i __unboxed_vector(16);
typedef long long __m256i __unboxed_vector(32), __m512i __unboxed_vector(64);
typedef float __m128 __unboxed_vector(16), __m256 __unboxed_vector(32), __m512 __unboxed_vector(64);
typedef double __m128d __unboxed_vector(16), __m256d __unboxed_vector(32);
typedef double __m512d __unboxed_vector(64);
