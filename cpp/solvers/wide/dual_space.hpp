// A basis of the span of a fold's rows in which their covariance is tridiagonal, from their kernel
// alone.
//
// Let the weights w of the n rows sum to 1. A reflection that takes √w to the first axis turns the
// weighted, centred rows into a row of zeros and n − 1 rows Z, whose covariance is still ZᵀZ. Row i
// of Z is √wᵢ·(xᵢ − c), where c = (mean + √w₀·x₀)/(1 + √w₀). Reduce their kernel and factor it:
//
//     ZZᵀ = QTQᵀ,        T = BBᵀ,        B lower bidiagonal.
//
// Then V = ZᵀQB⁻ᵀ is orthonormal and ZV = QB, which is the Golub–Kahan bidiagonalisation of Z. So
// the covariance in V is BᵀB. Coordinate 0 comes before those: it is along the part of the mean
// outside V, and has no variance.
//
// No rank is decided. T is shifted by a rounding or two, to make it definite, which is as if each
// row had a tiny feature of its own. All is exact for a kernel that errs by about ε·`norm()`.
#pragma once

#include "linalg/tridiagonal.hpp"
#include "solvers/wide/shared_kernel.hpp"
#include "spectral/model.hpp"

namespace ridgeleap {

class DualSpace final : public FeatureMap {
 public:
  // Of the kernel's rows at `places`, which ascend, are two or more, and all have weight. With
  // `diagonal`, T is made diagonal too. Without `has_mean`, their mean counts as zero.
  DualSpace(std::shared_ptr<const SharedKernel> kernel, Indices places, bool diagonal,
            bool has_mean);

  Index size() const { return std::ssize(places_); }
  // A bound on the rank of Z, from the rows that are repeated.
  Index most_rank() const { return size() - 1 - kernel_->repeats(places_); }
  // The kernel errs by about ε times this.
  double norm() const { return norm_; }
  // At most the least eigenvalue of the kernel of Z and the mean, with the mean scaled to `norm()`.
  double least_eigenvalue() const { return least_eigenvalue_; }

  Tridiagonal covariance() const;
  const Vector& mean() const { return mean_; }
  // The coordinates' covariances with some targets. Each row holds one, centred, on the n rows.
  Matrix covariances_with(Matrix targets) const;

  // Gives the coordinates of rows less the fold's mean. If T is diagonal and the weights are equal,
  // the fold's own rows come with their tiny features, and so have exactly nothing in coordinate 0.
  RowSet apply(const RowSet& set) const override;
  Matrix pull_back(ConstView coordinates) const override;

 private:
  // The fold's mean as one more row of the kernel.
  struct MeanRow {
    Matrix with_z;       // Z·mean, and then QᵀZ·mean
    double squared = 0;  // its squared length
    double terms = 0;    // the size of the terms of that, which sets its rounding
  };

  ConstView kernel_of_z(View products) const;
  void factor_with_least_shift(const Tridiagonal& t, MeanRow mean);
  Matrix with_z(ConstView products) const;
  Matrix without_z(ConstView combinations) const;
  Matrix inside(Matrix rotated) const;
  bool factor(const Tridiagonal& t, double shift, ConstView rotated_mean, double squared_mean);
  Matrix coordinates_of(const Rows& rows) const;
  bool are_own_rows(Indices places) const;
  Matrix own_coordinates() const;

  std::shared_ptr<const SharedKernel> kernel_;
  Indices places_;
  // Over the n rows: w, √w, and the combination that gives c.
  Vector weights_, roots_, pivot_;
  bool is_offset_ = false;  // whether the fold's mean differs from that of all the rows
  Vector offset_;           // the kernel's products with the difference
  Rotation q_;
  Vector diagonal_, below_;  // of B; below_[j] is in column j
  Vector mean_;
  double norm_ = 0, least_eigenvalue_ = 0;
};

}  // namespace ridgeleap
