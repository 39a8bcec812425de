// One vector type of RIDGELEAP_LANES doubles. Everything here has internal linkage and avoids
// library templates: the linker would merge shared inline functions across instruction sets.
#pragma once

#include <math.h>    // NOLINT(modernize-deprecated-headers)
#include <string.h>  // NOLINT(modernize-deprecated-headers)

#include <cstdint>
#if RIDGELEAP_LANES >= 4
#include <immintrin.h>
#endif

#include "simd/kernels.hpp"

namespace ridgeleap {
namespace {

constexpr Index kLanes = RIDGELEAP_LANES;

#if RIDGELEAP_LANES > 1
template <Index kCount>
struct Lanes {
  using Type __attribute__((vector_size(8 * kCount))) = double;
};
using Bits = std::uint64_t __attribute__((vector_size(8 * kLanes)));
#define RIDGELEAP_INLINE inline __attribute__((always_inline))
#define RIDGELEAP_UNROLL _Pragma("GCC unroll 16")
#define RIDGELEAP_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
template <Index kCount>
struct Lanes {
  using Type = double;
};
using Bits = std::uint64_t;
#define RIDGELEAP_INLINE inline
#define RIDGELEAP_UNROLL
#define RIDGELEAP_PREFETCH(address)
#endif

using Vec = Lanes<kLanes>::Type;

template <class To, class From>
RIDGELEAP_INLINE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

RIDGELEAP_INLINE Vec splat(double value) { return value - Vec{}; }

RIDGELEAP_INLINE Vec load(const double* from) {
  Vec value;
  memcpy(&value, from, sizeof value);
  return value;
}

RIDGELEAP_INLINE void store(double* to, Vec value) { memcpy(to, &value, sizeof value); }

// Reads at most `left` values; later lanes hold `fill`.
RIDGELEAP_INLINE Vec load(const double* from, Index left, double fill) {
  if (left >= kLanes) return load(from);
#if RIDGELEAP_LANES == 8
  return _mm512_mask_loadu_pd(splat(fill), (1U << left) - 1, from);
#elif RIDGELEAP_LANES == 4
  const auto wanted = Vec{0, 1, 2, 3} < static_cast<double>(left);
  return wanted ? _mm256_maskload_pd(from, same_bits<__m256i>(wanted)) : splat(fill);
#else
  double lanes[kLanes];
  for (Index i = 0; i < kLanes; ++i) lanes[i] = i < left ? from[i] : fill;
  return load(lanes);
#endif
}

RIDGELEAP_INLINE void store(double* to, Index left, Vec value) {
  if (left >= kLanes) return store(to, value);
#if RIDGELEAP_LANES == 8
  _mm512_mask_storeu_pd(to, (1U << left) - 1, value);
#else
  double lanes[kLanes];
  store(lanes, value);
  for (Index i = 0; i < kLanes; ++i) {
    if (i < left) to[i] = lanes[i];
  }
#endif
}

// Interleaving the two halves of a square, once per bit of its side, transposes it.
RIDGELEAP_INLINE void transpose(Vec (&square)[kLanes]) {
#if RIDGELEAP_LANES == 8
  const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
  const __m512i high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
  RIDGELEAP_UNROLL
  for (int round = 0; round < 3; ++round) {
    Vec mixed[kLanes];
    for (Index i = 0; i < 4; ++i) {
      mixed[2 * i] = _mm512_permutex2var_pd(square[i], low, square[i + 4]);
      mixed[2 * i + 1] = _mm512_permutex2var_pd(square[i], high, square[i + 4]);
    }
    for (Index i = 0; i < kLanes; ++i) square[i] = mixed[i];
  }
#elif RIDGELEAP_LANES == 4
  const Vec pairs[] = {
      _mm256_unpacklo_pd(square[0], square[1]), _mm256_unpackhi_pd(square[0], square[1]),
      _mm256_unpacklo_pd(square[2], square[3]), _mm256_unpackhi_pd(square[2], square[3])};
  for (Index i = 0; i < 2; ++i) {
    square[i] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x20);      // the low halves
    square[i + 2] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x31);  // the high ones
  }
#else
  double values[kLanes][kLanes];
  memcpy(values, square, sizeof values);
  for (Index i = 0; i < kLanes; ++i) {
    double column[kLanes];
    for (Index j = 0; j < kLanes; ++j) column[j] = values[j][i];
    square[i] = load(column);
  }
#endif
}

RIDGELEAP_INLINE Vec lane_numbers(Index first) {
  constexpr double kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(kNumbers) + static_cast<double>(first);
}

template <class Combine>
RIDGELEAP_INLINE double across_lanes(Vec value, Combine combine) {
  double lanes[kLanes];
  store(lanes, value);
  for (Index half = kLanes / 2; half > 0; half /= 2) {
    for (Index i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

RIDGELEAP_INLINE double sum(Vec value) {
  return across_lanes(value, [](double a, double b) { return a + b; });
}

template <class T>
RIDGELEAP_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

RIDGELEAP_INLINE double least(Vec value) {
  return across_lanes(value, [](double a, double b) { return lesser(a, b); });
}

RIDGELEAP_INLINE Vec magnitude(Vec value) {
  return same_bits<Vec>(same_bits<Bits>(value) & 0x7fffffffffffffffU);
}

RIDGELEAP_INLINE Vec square_root(Vec value) {
  double lanes[kLanes];
  store(lanes, value);
  for (double& lane : lanes) lane = sqrt(lane);
  return load(lanes);
}

}  // namespace
}  // namespace ridgeleap
