#include "linalg/cholesky.hpp"

#include "base/accuracy.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/blas.hpp"
#include "linalg/cross_products.hpp"
#include "linalg/lapack.hpp"

namespace ridgeleap {

namespace {

// Each of these overwrites the upper triangle of `a` with R, lists the pivots first in `order`, and
// returns their number. The next pivot is always the vector with the most left.
Index factor_by_lapack(View a, std::span<Index> order) {
  std::vector<int> pivots(a.rows);
  Vector work(2 * a.rows);
  int rank = 0;
  fortran::converges("dpstrf", lapack.dpstrf, 'L', a.rows, a.data, fortran::leading(a),
                     pivots.data(), &rank, kSmallestPivot, work.data());
  std::ranges::transform(pivots, order.begin(), [](int pivot) { return pivot - 1; });
  return rank;
}

// The method of dpstrf, with the update after each panel on our threads. Exchanges in the rows of
// earlier panels are put off to the end, where they run along the rows.
Index factor_by_panels(View a, std::span<Index> order) {
  const Index n = a.rows;
  Vector left(n);  // the squared length of each vector outside the pivots
  for (Index i = 0; i < n; ++i) left[i] = a(i, i);
  Indices exchanged;
  for (Index i = 0, top = 0; i < n; ++i) {
    const Index best = std::max_element(left.begin() + i, left.end()) - left.begin();
    if (!(left[best] > kSmallestPivot)) break;
    exchanged.push_back(best);
    std::swap(left[i], left[best]);
    std::swap(order[i], order[best]);
    for (Index k = top; k < i; ++k) std::swap(a(k, i), a(k, best));
    for (Index k = i + 1; k < best; ++k) std::swap(a(i, k), a(k, best));
    for (Index k = best + 1; k < n; ++k) std::swap(a(i, k), a(best, k));

    const Range trailing{i + 1, n};
    const View panel = a.rows_in({top, i});
    const View row = a.rows_in({i, i + 1}).cols_in(trailing);
    multiply(transposed(panel.cols_in({i, i + 1})), panel.cols_in(trailing), Form::kPlain, row, -1,
             1);
    a(i, i) = std::sqrt(left[i]);
    scale(row.row(0), 1 / a(i, i));
    for (Index k = i + 1; k < n; ++k) left[k] -= square(a(i, k));
    if (i + 1 - top < kCholeskyPanel) continue;
    const ConstView finished = a.rows_in({std::exchange(top, i + 1), i + 1}).cols_in(trailing);
    add_transposed_product(finished, finished, -1, a.rows_in(trailing).cols_in(trailing));
  }
  const Index rank = std::ssize(exchanged);
  for (Index k = 0; k < rank; ++k) {
    for (Index i = round_up(k + 1, kCholeskyPanel); i < rank; ++i)
      std::swap(a(k, i), a(k, exchanged[i]));
  }
  return rank;
}

}  // namespace

Cholesky::Cholesky(ConstView gram, Span lengths, Index most_pivots)
    : candidates_(gram.rows),
      lengths_(to_vector(lengths)),
      order_(to_indices({0, gram.cols})),
      position_(gram.cols) {
  const Index n = gram.rows;
  lengths_.resize(gram.cols, 1);
  Vector inverse(n);
  for (Index i = 0; i < n; ++i) inverse[i] = lengths[i] > 0 ? 1 / lengths[i] : 0;
  Matrix scaled(n, gram.cols);
  for (Index i = 0; i < n; ++i) {
    for (Index j = i + 1; j < n; ++j) scaled(i, j) = gram(i, j) * inverse[i] * inverse[j];
    scaled(i, i) = lengths[i] > 0 ? 1 : 0;
  }

  const bool threaded = n > kSmallestBlockedCholesky && take_shortcut("threaded Cholesky");
  const auto factor_in_place = threaded ? factor_by_panels : factor_by_lapack;
  const Index rank = std::min(factor_in_place(scaled.cols_in({0, n}), order_), most_pivots);
  for (Index i = 0; i < gram.cols; ++i) position_[order_[i]] = i;
  upper_ = rank == n ? std::move(scaled) : Matrix(scaled.rows_in({0, rank}));

  Matrix extra = Matrix::unset(gram.cols - n, rank);
  for (Index i = 0; i < rank; ++i) {
    for (Index k = 0; k < extra.rows(); ++k) {
      extra(k, i) = gram(order_[i], n + k) * inverse[order_[i]];
    }
  }
  solve_upper(triangle(), Form::kTransposed, extra);
  copy_transposed(extra, upper_.cols_in({n, gram.cols}));
}

Indices Cholesky::dependents() const {
  Indices found;
  for (Index i = rank(); i < candidates_; ++i) {
    if (lengths_[order_[i]] > 0) found.push_back(order_[i]);
  }
  return found;
}

// √rank·‖(RᵀR)⁻¹‖₂. √rank is the size, in the 2-norm, of a matrix of independent unit errors.
double Cholesky::condition() const {
  if (rank() == 0) return 1;
  return std::sqrt(static_cast<double>(rank())) / square(least_singular_value(triangle()));
}

Matrix Cholesky::factor() const {
  Matrix result = Matrix::unset(rank(), upper_.cols());
  for (Index i = 0; i < rank(); ++i) {
    for (Index j = 0; j < upper_.cols(); ++j) result(i, j) = upper_(i, position_[j]) * lengths_[j];
  }
  return result;
}

Matrix Cholesky::residual_combinations(const Indices& vectors) const {
  Matrix projections = Matrix::unset(std::ssize(vectors), rank());
  for (Index v = 0; v < projections.rows(); ++v) {
    for (Index i = 0; i < rank(); ++i) {
      projections(v, i) = upper_(i, position_[vectors[v]]) * lengths_[vectors[v]];
    }
  }
  solve_upper(triangle(), Form::kPlain, projections);
  Matrix combinations(projections.rows(), candidates_);
  for (Index v = 0; v < projections.rows(); ++v) {
    if (vectors[v] < candidates_) combinations(v, vectors[v]) = 1;
    for (Index i = 0; i < rank(); ++i) {
      combinations(v, order_[i]) = -projections(v, i) / lengths_[order_[i]];
    }
  }
  return combinations;
}

// One step of the corrected semi-normal equations: a residual e, formed from the vectors A
// themselves, still has the coordinates R⁻ᵀAᵀe in the pivots' span.
Vector Cholesky::refine(const Indices& vectors, ConstView residual_products) {
  Matrix corrections = Matrix::unset(std::ssize(vectors), rank());
  for (Index v = 0; v < corrections.rows(); ++v) {
    for (Index i = 0; i < rank(); ++i) {
      corrections(v, i) = residual_products(v, order_[i]) / lengths_[order_[i]];
    }
  }
  solve_upper(triangle(), Form::kTransposed, corrections);
  Vector removed;
  for (Index v = 0; v < corrections.rows(); ++v) {
    for (Index i = 0; i < rank(); ++i) {
      upper_(i, position_[vectors[v]]) += corrections(v, i) / lengths_[vectors[v]];
    }
    removed.push_back(dot(corrections.row(v), corrections.row(v)));
  }
  return removed;
}

}  // namespace ridgeleap
