// Matrix products on one register tile, fused with whatever consumes them.
#pragma once

#include "kernels/simd.hpp"

namespace ridgeleap {
namespace {

// Sums of outer products: kRows scalars from `left` times kVectors vectors from `right`.
template <Index kRows, Index kVectors>
struct Tile {
  Vec sums[kRows][kVectors];

  RIDGELEAP_INLINE Tile(const double* left, Index left_row, Index left_step, const double* right,
                        Index right_step, Index depth) {
    each([](Index, Index, Vec& value) { value = Vec{}; });
    for (Index k = 0; k < depth; ++k, left += left_step, right += right_step) {
      each([&](Index i, Index v, Vec& value) {
        value += left[i * left_row] * load(right + v * kLanes);
      });
    }
  }

  template <class Visit>
  RIDGELEAP_INLINE void each(Visit visit) {
    RIDGELEAP_UNROLL
    for (Index i = 0; i < kRows; ++i) {
      RIDGELEAP_UNROLL
      for (Index v = 0; v < kVectors; ++v) visit(i, v, sums[i][v]);
    }
  }
};

// AVX-512 has 32 registers; the others are given 16.
constexpr Index kPanelVectors = kLanes == 8 ? 4 : 2;
constexpr Index kCrossRows = kLanes == 8 ? 8 : 4;

// Calls consume(row, vector, value) for kPanelVectors vectors of each row of left·panel.
template <Index kRows = 6, class Consume>
RIDGELEAP_INLINE void for_each_product(Operand left, const double* panel, Consume consume,
                                       Index row = 0) {
  for (; row + kRows <= left.rows; row += kRows) {
    Tile<kRows, kPanelVectors> tile(left.data + row * left.stride, left.stride, 1, panel, kPanel,
                                    left.cols);
    tile.each([&](Index i, Index v, Vec& value) { consume(row + i, v, value); });
  }
  if constexpr (kRows > 1) for_each_product<kRows / 2>(left, panel, consume, row);
}

void panel_product(Operand left, const double* panel, double* out) {
  for (Index lane = 0; lane < kPanel; lane += kPanelVectors * kLanes) {
    for_each_product(left, panel + lane, [&](Index row, Index v, Vec value) {
      store(out + row * kPanel + lane + v * kLanes, value);
    });
  }
}

template <bool kSquared>
void add_residuals(Operand left, const double* panel, const double* target, double* sums) {
  for (Index lane = 0; lane < kPanel; lane += kPanelVectors * kLanes) {
    Vec totals[kPanelVectors] = {};
    for_each_product(left, panel + lane, [&](Index row, Index v, Vec value) {
      const Vec residual = value - target[row];
      totals[v] += kSquared ? residual * residual : magnitude(residual);
    });
    for (Index v = 0; v < kPanelVectors; ++v) {
      double* to = sums + lane + v * kLanes;
      store(to, load(to) + totals[v]);
    }
  }
}

// One strip of columns stays in the first-level cache while the rows above it go by.
template <Index kVectors = 3>
void add_cross_strips(Block block, Block sums, Index column) {
  constexpr Index kWidth = kVectors * kLanes;
  for (; column < block.cols && column + kWidth < block.cols + kLanes; column += kWidth) {
    for (Index row = 0; row < sums.rows && row < column + kWidth; row += kCrossRows) {
      Tile<kCrossRows, kVectors> tile(block.data + row, 1, block.stride, block.data + column,
                                      block.stride, block.rows);
      tile.each([&](Index i, Index v, Vec& value) {
        double* to = sums.data + (row + i) * sums.stride + column + v * kLanes;
        store(to, load(to) + value);
      });
    }
  }
  if constexpr (kVectors > 1) add_cross_strips<kVectors - 1>(block, sums, column);
}

void add_cross_products(Block block, Block sums) { add_cross_strips(block, sums, 0); }

}  // namespace
}  // namespace ridgeleap
