// Deflation: the eigenpairs that a few large columns give the covariance are found first, and the
// Krylov space is grown in their orthogonal complement.
//
// Let A = diag(√weights)·(X − 1·meanᵀ), N × D, with weights that sum to 1, so that AᵀA is the
// covariance. Lanczos's steps round relative to its largest eigenvalue. An area or a timestamp
// beside indicators makes that 10¹⁰ to 10²⁰ times the others, which are then lost. So A is split as
//
//     A·[U, V] = [ZΣ, Ã],        ZᵀÃ = 0,
//
// where [U, V] is orthogonal and (Z, Σ, U) are the singular triplets due to the large columns. The
// covariance is Σ² on U and ÃᵀÃ on V. Every step of the split errs in proportion to each column's
// own size, so products with the remainder Ã round as if the large columns were not there.
#pragma once

#include "data/centred_rows.hpp"
#include "linalg/householder.hpp"
#include "linalg/svd.hpp"
#include "solvers/factorization.hpp"

namespace ridgeleap {

// The choices of features to deflate, each largest first and dearer than the last: those above a
// gap in the variances, which may be none; those that stand out from a smooth decline; and as many
// as can be afforded. One that adds nothing to the last is left out.
inline constexpr Index kDeflationDepths = 3;
std::vector<Indices> large_columns(const Rows& rows, const ColumnStats& stats);

class DeflatedRows {
 public:
  // Vectors in two parts, one vector to a row: along U or Z, and what is left for Ã.
  struct Split {
    Matrix deflated, remainder;
  };

  // Keeps a view of `rows`.
  DeflatedRows(const Rows& rows, const ColumnStats& stats, const FactorOptions& options,
               const Indices& large);

  // The shape of Ã, and its products.
  Index count() const { return small_.count(); }
  Index width() const { return std::ssize(variances_) - locked(); }
  Matrix matvec(ConstView vectors) const;
  Matrix rmatvec(ConstView vectors) const;
  Matrix kernel_times(ConstView vectors) const;  // by ÃÃᵀ

  // Σ². It includes a zero for each exact dependency among the large columns.
  Vector eigenvalues() const;
  // The variances of the columns that Ã is made from.
  Span column_variances() const { return Span(variances_).subspan(locked()); }
  // The features that U and V cover. Any others are zero in every row.
  const Indices& features() const { return features_; }

  // Uᵀx and Vᵀx for the mean x, and the rounding error of the second.
  const Split& mean() const { return mean_; }
  double mean_error() const { return mean_error_; }
  // The same for each row of weights on `features()`, and the inverse of that.
  Split split(ConstView weights) const;
  Matrix join(ConstView deflated, Matrix remainder) const;
  // For each row y of centred targets: its covariances ΣZᵀȳ and ȳ − ZZᵀȳ, where ȳ = √weights·y.
  Split split_targets(Matrix targets) const;

 private:
  Index n_large() const { return large_.rows(); }
  Index locked() const { return std::ssize(triplets_.values); }
  Vector rotate_large_columns(const Rows& rows, const SplitMean& centre,
                              const FactorOptions& options, const Indices& large);
  Matrix times(ConstView vectors) const;
  Matrix transposed_times(ConstView vectors) const;
  Svd singular_triplets(const Reflectors& subspace) const;
  Reflectors dominant_subspace() const;
  Split split_rotated(ConstView dependent, Matrix rotated) const;

  // The rotated features are the non-null principal components of the large columns, largest
  // first, and then the small columns. `times` and `transposed_times` are A's products in these.
  Indices features_;  // the large ones first
  Vector roots_;      // √weights
  CentredRows small_;
  Matrix axes_;       // of the large columns, one to a row, with the null ones last
  Matrix large_;      // their non-null components, weighted, one to a row
  Vector variances_;  // of the rotated features
  Reflectors q_;      // its first columns span U in the rotated features, and the others are V
  Svd triplets_;      // Σ, Z, and U in those first columns
  Split mean_;
  double mean_error_ = 0;
};

}  // namespace ridgeleap
