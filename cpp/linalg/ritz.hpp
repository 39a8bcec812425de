// The Rayleigh–Ritz approximation of G = BᵀB on a subspace with orthonormal basis V. If
// VᵀGV = U·diag(θ)·Uᵀ, the θ are the Ritz values and the columns of VU the Ritz vectors.
#pragma once

#include <functional>

#include "linalg/tridiagonal.hpp"
#include "linalg/vector_store.hpp"

namespace ridgeleap {

// G = BᵀB, for a matrix B that is known only by its products with vectors, one vector to a row.
struct GramOperator {
  std::function<Matrix(ConstView)> matvec, rmatvec;  // x ↦ Bx and y ↦ Bᵀy
  // The products round as those of a G of at least this norm, though its own may be less.
  double least_norm = 0;
  std::function<Matrix(ConstView)> both{};  // x ↦ Gx, if there is a faster way than those
};

// Nothing here is as long as a Ritz vector. Whatever needs those takes V as an argument.
struct RitzPairs {
  Eigen eigen;         // θ, and Uᵀ
  Matrix start_block;  // the coordinates of the subspace's start vectors in the Ritz vectors
  Matrix residuals;    // column j: the part of G·(Ritz vector j) outside V, in an orthonormal basis
  double norm = 0;     // of G, as far as rounding is concerned
  double value_error = 0;  // the rounding in a small Ritz value
  bool is_refined = false;
  Index nulls = 0;   // leading pairs that lie in the null space of B
  double least = 0;  // the least Ritz value beyond those, or 0 if there is none

  Index size() const { return std::ssize(eigen.values); }
  double largest() const { return size() > 0 ? eigen.values.back() : 0; }
  // ‖Gv − θv‖ for pair j.
  double residual(Index j) const;
  // Each row's inner products with the Ritz vectors.
  Matrix coordinates(const VectorStore& basis, ConstView rows) const {
    return inner_products(basis.coordinates(rows).cols_in({0, size()}), eigen.vectors);
  }
  // Sets `nulls` and `least`.
  void find_null_space(const VectorStore& basis, const GramOperator& op);
};

// The same pairs from an SVD of BV, so that θ errs by ε·√(θ·‖G‖) rather than ε·‖G‖. It costs one
// more product with G for each. The start vectors from `first` on must be Bᵀy for the rows y of
// `preimages`. Their coordinates are taken from y, which makes the small ones accurate too.
RitzPairs refine_by_svd(const RitzPairs& ritz, const VectorStore& basis, const GramOperator& op,
                        ConstView preimages, Index first);

}  // namespace ridgeleap
