// Symmetric eigenproblems, in the three stages of LAPACK's dsyevd: reduction to tridiagonal form,
// the tridiagonal matrix's eigenvectors, and the way back. Only the first is always needed, since
// a tridiagonal matrix gives a solve, a product or one eigenvalue in O(n).
#pragma once

#include "linalg/householder.hpp"

namespace ridgeleap {

struct Eigen {
  Vector values;   // ascending
  Matrix vectors;  // one to a row
};

// A symmetric tridiagonal matrix T.
struct Tridiagonal {
  Vector diagonal;
  Vector off_diagonal;  // as long as the diagonal, and ending in 0

  Index size() const { return std::ssize(diagonal); }
  bool is_diagonal() const {
    return std::ranges::all_of(off_diagonal, [](double value) { return value == 0; });
  }
  // Whether its diagonal is its eigenvalues in ascending order.
  bool is_spectrum() const { return is_diagonal() && std::ranges::is_sorted(diagonal); }
  // The block on its diagonal with these rows and columns.
  Tridiagonal block(Range range) const;

  // The number of eigenvalues below a positive `bound`, by Sturm's sequence.
  Index count_below(double bound) const;
  // Eigenvalue `index` in ascending order, by bisection. T must be positive semi-definite.
  double eigenvalue(Index index) const;
  Eigen eigen() const;
  // Each row of `vectors` times T.
  Matrix times(ConstView vectors) const;
  // Replaces each row x by (shift·I + factor·T)⁻¹x. That matrix must be positive definite.
  void solve(double shift, double factor, View vectors) const;
};

// symmetric = Q·tridiagonal·Qᵀ.
struct Reduction {
  Tridiagonal tridiagonal;
  Rotation q;
};

// These read the upper triangle. The rows and columns listed in `absent` count as zero, and are put
// last, where no reflection touches them. They are for constant features, whose weights must be
// free of rounding because other rows may hold any value there.
Reduction tridiagonalise(ConstView symmetric, const Indices& absent = {});
Eigen symmetric_eigen(ConstView symmetric);

// The same matrix with its eigenvalues for the tridiagonal one, and its eigenvectors for Q.
Reduction diagonalised(const Reduction& reduction);

}  // namespace ridgeleap
