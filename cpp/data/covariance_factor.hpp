// A summary of rows that keeps their accuracy however ill-conditioned they are: a square root F of
// their covariance, S = FᵀF, whose condition number is the root of S's.
#pragma once

#include <functional>

#include "data/covariance.hpp"

namespace ridgeleap {

// For weights w, the variance of x·w − y_k is ‖factor·(w, −e_k)‖² + residual_variances[k].
struct CovarianceFactor {
  SplitMean centre;
  Index n_features = 0;
  Matrix factor;
  Vector residual_variances;

  ConstView features() const { return factor.cols_in({0, n_features}); }
  ConstView targets() const { return factor.cols_in({n_features, factor.cols()}); }
  Covariance covariance() const;
};

// Householder QR of `count` rows, a block at a time (tall-skinny QR). load(rows, out) gives them.
// Sets no centre.
CovarianceFactor factor_by_qr(Index count, Index n_features, Index targets,
                              const std::function<void(Range, View)>& load);

// The factor gets one row per independent feature, and is upper triangular in some order of its
// columns. It is a Cholesky factor of the covariance where that is accurate enough, and otherwise
// comes from a second pass over the rows.
CovarianceFactor factor_covariance(const Rows& rows, const Covariance& covariance);

// The same for the union of `parts`, whose joint covariance is given.
CovarianceFactor factor_covariance(std::span<const CovarianceFactor* const> parts,
                                   const Covariance& covariance, Span noise);

// The factor of the union of `parts`.
CovarianceFactor merged(std::span<const CovarianceFactor* const> parts);

// As `factor_covariance`, but few rows are their own factor. `covariance` may be null.
CovarianceFactor summarise(const Rows& rows, const Covariance* covariance);

}  // namespace ridgeleap
