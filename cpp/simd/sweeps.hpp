// Single sweeps over arrays that are hot enough to want the widest vectors.
#pragma once

#include "simd/simd.hpp"

namespace ridgeleap {
namespace {

// Σ term(row), four rows abreast so that the sums do not wait on each other.
template <class Term>
RIDGELEAP_INLINE Vec sum_over(Index rows, Term term) {
  Vec sums[4] = {};
  Index i = 0;
  for (; i + 4 <= rows; i += 4) {
    RIDGELEAP_UNROLL
    for (Index k = 0; k < 4; ++k) sums[k] += term(i + k);
  }
  for (; i < rows; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void centre_block(Block block, PerRow fractions, PerRow scales, double* mean, double* squares) {
  for (Index j = 0; j < block.cols; j += kLanes) {
    double* strip = block.data + j;
    const Vec centre = sum_over(block.rows, [&](Index i) {
      return fractions.values[i * fractions.step] * load(strip + i * block.stride);
    });
    const Vec total = sum_over(block.rows, [&](Index i) {
      const Vec row = (load(strip + i * block.stride) - centre) * scales.values[i * scales.step];
      store(strip + i * block.stride, row);
      return row * row;
    });
    store(mean + j, block.cols - j, centre);
    store(squares + j, block.cols - j, total);
  }
}

// The square whose corner is at row `top` and column `left`, or its first `rows` and `cols`. Each
// row of the result gets up to `room` values.
RIDGELEAP_INLINE void transpose_square(Operand from, const double* shift, Block to, Index top,
                                       Index left, Index rows, Index cols, Index room) {
  const Vec by = shift != nullptr ? load(shift + left, cols, 0) : Vec{};
  Vec square[kLanes] = {};
  RIDGELEAP_UNROLL
  for (Index i = 0; i < kLanes; ++i) {
    if (i < rows) square[i] = load(from.data + (top + i) * from.stride + left, cols, 0) - by;
  }
  transpose(square);
  RIDGELEAP_UNROLL
  for (Index j = 0; j < kLanes; ++j) {
    if (j < cols) store(to.data + (left + j) * to.stride + top, room, square[j]);
  }
}

// kGroup rows at a time, so that each store fills a cache line.
void copy_transposed(Operand from, const double* shift, Block to) {
  for (Index band = 0; band < to.cols; band += kGroup) {
    const Index bottom = lesser(band + kGroup, to.cols);
    for (Index left = 0; left < from.cols; left += kLanes) {
      for (Index top = band; top < bottom; top += kLanes) {
        if (top + kLanes <= from.rows && left + kLanes <= from.cols) {
          transpose_square(from, shift, to, top, left, kLanes, kLanes, kLanes);
        } else {
          transpose_square(from, shift, to, top, left, from.rows - top, from.cols - left,
                           to.cols - top);
        }
      }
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

}  // namespace
}  // namespace ridgeleap
