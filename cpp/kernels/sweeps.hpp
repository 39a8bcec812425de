// Single sweeps over arrays that are hot enough to want the widest vectors.
#pragma once

#include "kernels/simd.hpp"

namespace ridgeleap {
namespace {

// Four rows at a time, or narrow ones would wait on each other's sums.
void column_sums(Block block, const double* weights, double* sums) {
  for (Index j = 0; j < block.cols; j += kLanes) store(sums + j, Vec{});
  for (Index i = 0; i < block.rows; i += 4) {
    const Index count = block.rows - i < 4 ? block.rows - i : 4;
    for (Index j = 0; j < block.cols; j += kLanes) {
      const double* corner = block.data + i * block.stride + j;
      const auto term = [&](Index k) {
        return k < count ? weights[i + k] * load(corner + k * block.stride) : Vec{};
      };
      store(sums + j, load(sums + j) + ((term(0) + term(1)) + (term(2) + term(3))));
    }
  }
}

void centre_and_scale(Block block, const double* mean, const double* scales) {
  for (Index i = 0; i < block.rows; ++i) {
    double* row = block.data + i * block.stride;
    const Vec scale = splat(scales[i]);
    for (Index j = 0; j < block.cols; j += kLanes) {
      store(row + j, (load(row + j) - load(mean + j)) * scale);
    }
  }
}

// Clenshaw's recurrence, on several vectors at once to hide its latency.
void chebyshev(const double* coefficients, Index terms, const double* x, Index size, double* out) {
  constexpr Index kAbreast = 4;
  for (Index i = 0; i < size; i += kAbreast * kLanes) {
    Vec twice[kAbreast] = {};
    Vec last[kAbreast] = {};
    Vec before[kAbreast] = {};
    for (Index v = 0, at = i; v < kAbreast && at < size; ++v, at += kLanes) {
      twice[v] = 2.0 * load(x + at, size - at, 0);
    }
    for (Index k = terms - 1; k > 0; --k) {
      RIDGELEAP_UNROLL
      for (Index v = 0; v < kAbreast; ++v) {
        const Vec next = twice[v] * last[v] + (coefficients[k] - before[v]);
        before[v] = last[v];
        last[v] = next;
      }
    }
    for (Index v = 0, at = i; v < kAbreast && at < size; ++v, at += kLanes) {
      store(out + at, size - at, 0.5 * twice[v] * last[v] + (coefficients[0] - before[v]));
    }
  }
}

void reciprocals(const double* eigenvalues, Index size, double shift, double* out) {
  for (Index j = 0; j < size; j += kLanes) {
    store(out + j, size - j, 1.0 / (load(eigenvalues + j, size - j, 1) + shift));
  }
}

double scaled_dot(const double* row, const double* factors, const double* other, Index size,
                  double* out) {
  Vec totals[2] = {};
  Index j = 0;
  for (; j + 2 * kLanes <= size; j += 2 * kLanes) {
    RIDGELEAP_UNROLL
    for (Index v = 0; v < 2; ++v) {
      const Index at = j + v * kLanes;
      const Vec scaled = load(row + at) * load(factors + at);
      totals[v] += scaled * load(other + at);
      store(out + at, scaled);
    }
  }
  double total = sum(totals[0] + totals[1]);
  for (; j < size; ++j) {
    out[j] = row[j] * factors[j];
    total += out[j] * other[j];
  }
  return total;
}

}  // namespace
}  // namespace ridgeleap
