// The solver for data with too many rows and features for an eigendecomposition. It needs only
// products with X.
//
// A Krylov space of the covariance S is also one of S + l2·I, so one space serves every penalty,
// rate and step count. The model is S projected on it:
//
//     deflation       takes out the eigenpairs of a few large columns
//     krylov_space    grows a space of the rest, from the mean and a few targets
//     krylov_error    says when that is large enough, and whether rounding would show
//     krylov_basis    leads from its Ritz vectors back to the features
#pragma once

#include "base/tuning.hpp"
#include "solvers/factorization.hpp"

namespace ridgeleap {

// Keeps a view of `rows`. Its `reduce` throws KrylovLimit sooner than be inaccurate.
// A space that is too small at `worthwhile` vectors is given up, as one past its limits is.
FactorizationPointer krylov_factorization(const Rows& rows, const FactorOptions& options,
                                          Index worthwhile = kMostLanczosVectors);

}  // namespace ridgeleap
