// An orthonormal basis that holds the span of some rows, and the rows' coordinates in it.
//
// A few features that dwarf the rest, such as a length beside TF-IDF, stay coordinates of their
// own. Mixed with the rest they would swamp them in the kernel. Apart, they leave coordinates that
// are graded by columns, which the direct solver factors accurately.
#pragma once

#include "data/centred_rows.hpp"
#include "spectral/model.hpp"

namespace ridgeleap {

// The features down to the last whose variance exceeds that of all smaller ones together, provided
// that they hold nearly all the variance. Each adds a coordinate, so they are few.
Indices large_features(Span variances, Index rows);

// Row i is (origin + coordinates[i])·basis. As a feature map it gives the coordinates of any row.
// It keeps a view of the rows that it was made from.
class RowSpace final : public FeatureMap {
 public:
  // By a pivoted Cholesky factor of the kernel, in O(N²D) at the speed of a product. Null if the
  // kernel's rounding leaves the rank in doubt.
  static std::shared_ptr<const RowSpace> by_kernel(const Rows& rows);
  // A kernel's basis after a second pass over the rows, which is accurate for any l2. Null if the
  // rows are dependent or too nearly so.
  std::shared_ptr<const RowSpace> refined() const;
  // By Householder QR, which is several times slower, and accurate for features of any sizes.
  static std::shared_ptr<const RowSpace> by_qr(const Rows& rows);

  Index size() const { return explicit_range().end; }
  // The least effective l2 for which the basis is accurate enough.
  double trusted_l2() const { return trusted_l2_; }

  // The rows, with their coordinates for features.
  Rows coordinates() const;
  const Vector& origin() const { return origin_; }
  // Each coordinate's rounding error.
  const Vector& noise() const { return noise_; }

  RowSet apply(const RowSet& set) const override;
  Matrix pull_back(ConstView coordinates) const override;
  // Widens the space to hold the rows of `weights`, and returns their coordinates.
  Matrix include(ConstView weights);

 private:
  // Sets the large features apart. `stats` is left describing `small_`.
  RowSpace(const Rows& rows, ColumnStats& stats);

  Range implicit_range() const {
    return {std::ssize(large_), std::ssize(large_) + triangle_.rows()};
  }
  Range explicit_range() const {
    return {implicit_range().end, implicit_range().end + vectors_.rows()};
  }
  void append(ConstView coordinates, Span origin, Span noise);
  Matrix large_coordinates(const Rows& rows, const SplitMean& centre) const;
  Matrix coordinates_of(const Rows& rows, const SplitMean& centre) const;

  Rows rows_;
  Rows small_;        // the same with the large features set to zero
  SplitMean centre_;  // the point whose coordinates are zero

  // The basis has three parts: unit vectors along the large features; triangle_⁻ᵀ·(pivots_ −
  // pivot_centre_), which is never formed; and vectors_.
  Indices large_;
  std::optional<Rows> pivots_;
  SplitMean pivot_centre_;
  Matrix triangle_, vectors_;

  std::shared_ptr<const Matrix> coordinates_;
  Vector origin_, noise_;
  double trusted_l2_ = 0;
  std::optional<double> refined_noise_;  // of each coordinate, if the basis can be refined
};

}  // namespace ridgeleap
