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
                        Index right_step, Index depth, const std::byte* ahead = nullptr,
                        Index ahead_step = 0) {
    each([](Index, Index, Vec& value) { value = Vec{}; });
    for (Index k = 0; k < depth; ++k, left += left_step, right += right_step) {
      if (ahead != nullptr) RIDGELEAP_PREFETCH(ahead + k * ahead_step);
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
    const Index skipped = left.upper ? row : 0;
    Tile<kRows, kPanelVectors> tile(left.data + row * left.stride + skipped, left.stride, 1,
                                    panel + skipped * kPanel, kPanel, left.cols - skipped);
    tile.each([&](Index i, Index v, Vec& value) { consume(row + i, v, value); });
  }
  if constexpr (kRows > 1) for_each_product<kRows - 1>(left, panel, consume, row);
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

// A band of `left` stays in the second-level cache, and a strip of `right` in the first.
class CrossProducts {
 public:
  CrossProducts(Block left, Block right, Block sums, Upcoming upcoming)
      : left_(left), right_(right), sums_(sums), upcoming_(upcoming) {
    const Index tiles =
        sums.rows * right.cols / (kCrossRows * 3 * kLanes) / (is_symmetric() ? 2 : 1);
    fetch_step_ = upcoming.bytes / (tiles * left.rows + 1) + 1;
    if (fetch_step_ > 64) fetch_step_ = 64;
  }

  void add() {
    constexpr Index kBand = 240;
    for (Index top = 0; top < sums_.rows; top += kBand) {
      add_strips<3>(top, top + kBand < sums_.rows ? top + kBand : sums_.rows,
                    is_symmetric() ? top : 0);
    }
  }

 private:
  bool is_symmetric() const { return left_.data == right_.data; }

  template <Index kVectors>
  void add_strips(Index top, Index bottom, Index column) {
    constexpr Index kWidth = kVectors * kLanes;
    for (; column + kWidth < right_.cols + kLanes; column += kWidth) {
      const Index end = is_symmetric() && column + kWidth < bottom ? column + kWidth : bottom;
      for (Index row = top; row < end; row += kCrossRows) add_tile<kVectors>(row, column);
    }
    if constexpr (kVectors > 1) add_strips<kVectors - 1>(top, bottom, column);
  }

  template <Index kVectors>
  void add_tile(Index row, Index column) {
    if constexpr (kVectors > 1) {
      if (is_symmetric() && row >= column + kLanes)
        return add_tile<kVectors - 1>(row, column + kLanes);
    }
    double* corner = sums_.data + row * sums_.stride + column;
    const Index stride = sums_.stride;
    for (Index i = 0; i < kCrossRows; ++i) {
      for (Index j = 0; j < kVectors * kLanes; j += 8) RIDGELEAP_PREFETCH(corner + i * stride + j);
    }
    const Index fetched = fetch_step_ * left_.rows;
    const bool fetching = fetched <= upcoming_.bytes;
    Tile<kCrossRows, kVectors> tile(left_.data + row, 1, left_.stride, right_.data + column,
                                    right_.stride, left_.rows, fetching ? upcoming_.data : nullptr,
                                    fetch_step_);
    tile.each([&](Index i, Index v, Vec& value) {
      double* to = corner + i * stride + v * kLanes;
      store(to, load(to) + value);
    });
    if (fetching) upcoming_ = {upcoming_.data + fetched, upcoming_.bytes - fetched};
  }

  Block left_, right_, sums_;
  Upcoming upcoming_;
  Index fetch_step_;
};

void add_cross_products(Block left, Block right, Block sums, Upcoming upcoming) {
  CrossProducts(left, right, sums, upcoming).add();
}

}  // namespace
}  // namespace ridgeleap
