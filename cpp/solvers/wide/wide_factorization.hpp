// The solver for data with more features than rows.
//
// The loop never leaves the span of the rows and its start. So the rows are rewritten in an
// orthonormal basis of that span, which leaves about N features. The basis is the first of these
// that is accurate for the request:
//
//   1. The fold's own, from a reduction of its part of the kernel XXᵀ (dual_space.hpp).
//   2. One that all folds share, from a Cholesky factor of the kernel (row_space.hpp).
//   3. The fold's own, from a Cholesky factor of its own kernel.
//   4. The same, refined by a second pass over its rows.
//   5. The fold's own, from a pivoted QR of its rows.
//
// The first gives the covariance in tridiagonal form. The others give rows for the direct solver.
// Data with large features skips the first, and a fold whose own basis is the cheaper the second.
#pragma once

#include "data/row_blocks.hpp"
#include "solvers/factorization.hpp"

namespace ridgeleap {

class SharedKernel;
class SharedRowSpace;

// Factors sets of blocks, doing their common work once.
class WideFactorizer {
 public:
  explicit WideFactorizer(std::shared_ptr<const RowBlocks> blocks);

  FactorizationPointer factorize(const BlockSet& set, const FactorOptions& options) const;

 private:
  std::shared_ptr<const SharedKernel> kernel_;  // may be null
  std::shared_ptr<const SharedRowSpace> row_space_;
};

}  // namespace ridgeleap
