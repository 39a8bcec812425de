// Symmetric eigenproblems, in the stages of LAPACK's dsyevd so that later ones can be skipped,
// and singular value decompositions for where cross-products are not accurate enough.
#pragma once

#include "core/householder.hpp"

namespace ridgeleap {

struct Eigen {
  Vector values;   // ascending
  Matrix vectors;  // one to a row
};

struct Tridiagonal {
  Vector diagonal;
  Vector off_diagonal;  // as long as the diagonal, and ending in 0

  Index size() const { return std::ssize(diagonal); }
  bool is_diagonal() const {
    return std::ranges::all_of(off_diagonal, [](double value) { return value == 0; });
  }
  // Eigenvalue `index` in ascending order, by bisection. The matrix must be positive semi-definite.
  double eigenvalue(Index index) const;
  Eigen eigen() const;
  // Each row of `vectors` times this matrix.
  Matrix times(ConstView vectors) const;
  // Replaces each row x by (shift·I + factor·T)⁻¹x. That matrix must be positive definite.
  void solve(double shift, double factor, View vectors) const;
};

// symmetric = Q·tridiagonal·Qᵀ.
struct Reduction {
  Tridiagonal tridiagonal;
  Reflectors q;
};

// These read the upper triangle.
Reduction tridiagonalise(Matrix symmetric);
Eigen symmetric_eigen(Matrix symmetric);

struct Svd {
  Vector values;  // descending, one per row of the matrix
  Matrix left;    // one per value
  Matrix right;   // one per column: those past the values span the null space
};

// For a matrix of full row rank. Errors are small beside the largest singular value.
Svd svd(ConstView matrix);
// For a square one, by Jacobi rotations: slower, but unharmed by the scales of the columns.
Svd graded_svd(ConstView matrix);

}  // namespace ridgeleap
