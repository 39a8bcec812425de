// (1 − 2ημ)^T as exp(T·log|1 − 2ημ|) with a sign, and its distance from 1 without cancellation.
#pragma once

#include "kernels/simd.hpp"

namespace ridgeleap {
namespace {

constexpr double kLn2High = 0x1.62e42fee00000p-1;  // short enough to multiply exactly
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
constexpr double kRounder = 0x1.8p52;  // adding it leaves an integer in the low bits

// log|1 − x| for x ≥ 0. A base of zero gives about −709, so that 0⁰ comes out as 1.
RIDGELEAP_INLINE Vec log_base(Vec x) {
  const Vec base = magnitude(1.0 - x);
  constexpr std::uint64_t kOne = 0x3ff0000000000000U;
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcdU;
  const Bits moved = same_bits<Bits>(base) + (kOne - kRootHalf);
  const Vec exponent =
      same_bits<Vec>((moved >> 52U) + same_bits<std::uint64_t>(kRounder)) - (kRounder + 1023);
  const Vec mantissa = same_bits<Vec>((moved & 0x000fffffffffffffU) + kRootHalf);

  const Vec s = (mantissa - 1.0) / (mantissa + 1.0);  // log(mantissa) = 2·atanh(s)
  const Vec s2 = s * s;
  Vec series = splat(2.0 / 21);
  RIDGELEAP_UNROLL
  for (int k = 19; k >= 3; k -= 2) series = series * s2 + 2.0 / k;
  const Vec rounded_away = x < 0.5 ? ((1.0 - base) - x) / base : Vec{};
  return exponent * kLn2High + (2.0 * s + (s * s2 * series + exponent * kLn2Low + rounded_away));
}

struct Exponential {
  Vec value, one_minus;
};

constexpr double inverse_factorial(int n) { return n == 0 ? 1 : inverse_factorial(n - 1) / n; }

template <int kFirst, int kLast>
RIDGELEAP_INLINE Vec exp_series(Vec r) {
  constexpr double kCoefficient = inverse_factorial(kFirst);
  if constexpr (kFirst == kLast) {
    return splat(kCoefficient);
  } else {
    return exp_series<kFirst + 1, kLast>(r) * r + kCoefficient;
  }
}

// exp(x) and 1 − exp(x) for x ≤ 709. The exponential flushes to zero below 1e-308.
RIDGELEAP_INLINE Exponential exponential(Vec x) {
  x = x > -709.0 ? x : splat(-709.0);
  const Vec rounded = x * 0x1.71547652b82fep0 + (kRounder + 1023);
  const Vec k = rounded - (kRounder + 1023);
  const Vec r = (x - k * kLn2High) - k * kLn2Low;
  const Vec scale = same_bits<Vec>(same_bits<Bits>(rounded) << 52U);
  const Vec excess = scale * r * exp_series<1, 13>(r);
  return {.value = scale + excess, .one_minus = (1.0 - scale) - excess};
}

// Negates the exponential where `flip` is 1.
RIDGELEAP_INLINE Exponential with_sign(Exponential e, Vec flip) {
  return {.value = e.value - 2.0 * flip * e.value, .one_minus = e.one_minus + 2.0 * flip * e.value};
}

void log_bases(const double* eigenvalues, Index size, double rate, double* logs) {
  for (Index j = 0; j < size; j += kLanes) {
    store(logs + j, size - j, log_base(2 * rate * load(eigenvalues + j, size - j, 0)));
  }
}

void powers(Bases bases, double steps, bool odd, double* powers, double* progress) {
  for (Index j = 0; j < bases.size; j += kLanes) {
    const Index left = bases.size - j;
    const Vec x = 2 * bases.rate * load(bases.eigenvalues + j, left, 0);
    const Vec exponent = steps * load(bases.logs + j, left, 0);
    const Vec flip = x > 1.0 ? splat(odd ? 1 : 0) : Vec{};
    const Exponential e = with_sign(exponential(exponent), flip);
    const Vec overflow = (1.0 - 2.0 * flip) * HUGE_VAL;
    store(powers + j, left, exponent > 709.0 ? overflow : e.value);
    store(progress + j, left, exponent > 709.0 ? -overflow : e.one_minus);
  }
}

void panel_powers(Bases bases, const double* steps, const double* odd, double* powers,
                  double* progress) {
  for (Index lane = 0; lane < kGroup; lane += kLanes) {
    const Vec counts = load(steps + lane);
    const Vec flip = load(odd + lane);
    for (Index j = 0; j < bases.size; ++j) {
      Exponential e = exponential(counts * bases.logs[j]);
      if (2 * bases.rate * bases.eigenvalues[j] > 1) e = with_sign(e, flip);
      store(progress + j * kPanel + lane, e.one_minus);
      if (powers != nullptr) store(powers + j * kPanel + lane, e.value);
    }
  }
}

void blend(const double* progress, const double* end, const double* powers, const double* start,
           Index rows, double* out) {
  for (Index j = 0; j < rows; ++j) {
    const Vec to = splat(end[j]);
    const Vec from = splat(start != nullptr ? start[j] : 0);
    for (Index at = j * kPanel; at < (j + 1) * kPanel; at += kLanes) {
      Vec value = load(progress + at) * to;
      if (start != nullptr) value += load(powers + at) * from;
      store(out + at, value);
    }
  }
}

}  // namespace
}  // namespace ridgeleap
