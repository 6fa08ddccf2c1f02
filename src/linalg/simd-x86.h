// What the kernels for AVX2 and for AVX-512 share. Include it where simd-algebra.h will follow.

using Pack = double __attribute__((vector_size(8 * kLanes)));
using Bits = std::uint64_t __attribute__((vector_size(8 * kLanes)));

constexpr Size kSquare = 4;

BASISREG_TARGET inline void transpose_square(const double* from, Size step, double* to,
                                             Size stride) {
  for (Size j = 0; j < kSquare; j += 2) {
    const __m256d even = _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(from + j)),
                                              _mm_loadu_pd(from + 2 * step + j), 1);
    const __m256d odd = _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(from + step + j)),
                                             _mm_loadu_pd(from + 3 * step + j), 1);
    _mm256_storeu_pd(to + j * stride, _mm256_unpacklo_pd(even, odd));
    _mm256_storeu_pd(to + (j + 1) * stride, _mm256_unpackhi_pd(even, odd));
  }
}
