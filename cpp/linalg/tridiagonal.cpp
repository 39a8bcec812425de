#include "linalg/tridiagonal.hpp"

namespace ridgeleap {

namespace {

// Keeps a pivot of Sturm's sequence from zero, for a matrix whose entries are at most about 1.
constexpr double kSmallestSturmPivot = 1e-300;

}  // namespace

Tridiagonal Tridiagonal::block(Range range) const {
  Tridiagonal result{to_vector(Span(diagonal).subspan(range.begin, range.size())),
                     to_vector(Span(off_diagonal).subspan(range.begin, range.size()))};
  if (range.size() > 0) result.off_diagonal.back() = 0;
  return result;
}

// By Sylvester's law of inertia, they are as many as the negative pivots of T − bound = LDLᵀ.
Index Tridiagonal::count_below(double bound) const {
  const double unit = 1 / std::max(std::ranges::max(diagonal), bound);  // so that squares fit
  double pivot = 1;
  double coupling = 0;
  Index count = 0;
  for (Index i = 0; i < size(); ++i) {
    pivot = (diagonal[i] - bound) * unit - coupling / pivot;
    if (std::abs(pivot) < kSmallestSturmPivot) pivot = -kSmallestSturmPivot;
    count += pivot < 0 ? 1 : 0;
    coupling = square(off_diagonal[i] * unit);
  }
  return count;
}

// LAPACK's dstebz does the same, but fails when asked for one of several eigenvalues that tie.
double Tridiagonal::eigenvalue(Index index) const {
  const double largest_entry = std::ranges::max(diagonal);
  if (largest_entry <= 0) return 0;
  if (is_spectrum()) return std::max(diagonal[index], 0.0);
  double low = 0;
  double high = 4;  // times the largest entry: above Gershgorin's bound
  while (high - low > kEpsilon * std::max(low, 0.25)) {
    const double middle = (low + high) / 2;
    (count_below(middle * largest_entry) > index ? high : low) = middle;
  }
  return low * largest_entry;
}

Matrix Tridiagonal::times(ConstView vectors) const {
  Matrix out = Matrix::unset(vectors.rows, size());
  for (Index v = 0; v < vectors.rows; ++v) {
    const Span x = vectors.row(v);
    const auto y = out.row(v);
    for (Index i = 0; i < size(); ++i) y[i] = diagonal[i] * x[i];
    for (Index i = 1; i < size(); ++i) y[i] += off_diagonal[i - 1] * x[i - 1];
    for (Index i = 1; i < size(); ++i) y[i - 1] += off_diagonal[i - 1] * x[i];
  }
  return out;
}

// An LDLᵀ factorisation without pivoting, as in LAPACK's dptsv. That refuses a matrix which is
// definite only to rounding, and Newton's method for a top eigenvalue ends on just such a one.
// Each recurrence waits on its last step, so a few vectors go through it abreast.
void Tridiagonal::solve(double shift, double factor, View vectors) const {
  Vector inverse_pivots(size());
  Vector multipliers(size());
  double eliminated = 0;
  for (Index i = 0; i < size(); ++i) {
    const double coupling = factor * off_diagonal[i];
    inverse_pivots[i] = 1 / (shift + factor * diagonal[i] - eliminated);
    multipliers[i] = coupling * inverse_pivots[i];
    eliminated = multipliers[i] * coupling;
  }
  for (Index top = 0; top < vectors.rows && size() > 0; top += kGroup) {
    const View x = vectors.rows_in({top, std::min(top + kGroup, vectors.rows)});
    for (Index i = 1; i < size(); ++i) {
      for (Index v = 0; v < x.rows; ++v) x(v, i) -= multipliers[i - 1] * x(v, i - 1);
    }
    for (Index v = 0; v < x.rows; ++v) x(v, size() - 1) *= inverse_pivots.back();
    for (Index i = size() - 2; i >= 0; --i) {
      for (Index v = 0; v < x.rows; ++v)
        x(v, i) = x(v, i) * inverse_pivots[i] - multipliers[i] * x(v, i + 1);
    }
  }
}

namespace {

Eigen eigen_of(const Reduction& reduction) {
  Eigen eigen = reduction.tridiagonal.eigen();
  reduction.q.apply(Form::kPlain, eigen.vectors);
  return eigen;
}

}  // namespace

Eigen symmetric_eigen(ConstView symmetric) { return eigen_of(tridiagonalise(symmetric)); }

Reduction diagonalised(const Reduction& reduction) {
  Eigen eigen = eigen_of(reduction);
  return {{std::move(eigen.values), Vector(reduction.tridiagonal.size())},
          {.columns = std::make_shared<const Matrix>(std::move(eigen.vectors))}};
}

}  // namespace ridgeleap
