#include "linalg/null_space.hpp"

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "linalg/householder.hpp"

namespace ridgeleap {

namespace {

// The coefficients of the first `count` factored columns that come nearest to each of `targets`.
Matrix coefficients(const Reflectors& q, Index count, Range targets) {
  Matrix found = transposed(q.r_block(count, targets));
  solve_upper(q.r_block(count, {0, count}), Form::kPlain, found);
  return found;
}

// Refits a dependent column on the pivots in `support` alone, if they explain it to rounding.
// Columns are in units of their noise.
void refit(const Reflectors& q, Index dependent, const Indices& support, std::span<double> found) {
  const Index count = std::ssize(support);
  Matrix columns = Matrix::unset(count + 1, q.size());
  for (Index s = 0; s <= count; ++s) {
    for (Index i = 0; i < q.size(); ++i) columns(s, i) = q.r(i, s < count ? support[s] : dependent);
  }
  const Reflectors own = Reflectors::qr(std::move(columns));
  const Matrix fewer = coefficients(own, count, {count, count + 1});
  if (square(own.r(count, count)) > kRoundingVariances * (1 + square(norm(fewer.row(0))))) return;
  std::ranges::fill(found, 0);
  for (Index s = 0; s < count; ++s) found[support[s]] = fewer(0, s);
}

// Puts first a basis of a factor's columns. The next is the one with most left, unless that is
// rounding, so a dependency among large columns is complete before a small one joins. LAPACK's
// pivoted QR lacks that exception. It serves up to the first pivot that is rounding, and modified
// Gram–Schmidt goes on from there. Both count in units of each column's noise.
Indices largest_basis_first(ConstView factor, Span noise) {
  Indices order;
  const Reflectors q = Reflectors::pivoted_qr(transposed(factor), order);
  const auto entry = [&](Index i, Index place) { return q.r(i, place) / noise[order[place]]; };
  Vector errors(factor.cols, 1);  // squared
  Index done = 0;
  for (; done < factor.rows; ++done) {
    const double relative_error = errors[order[done]] / square(entry(done, done));
    if (kRoundingVariances * relative_error > 1) break;
    for (Index place = done + 1; place < factor.cols; ++place)
      errors[order[place]] += square(entry(done, place)) * relative_error;
  }
  Matrix columns = Matrix::unset(factor.cols, factor.rows - done);  // what is left of each
  for (Index place = 0; place < factor.cols; ++place) {
    for (Index i = done; i < factor.rows; ++i) columns(order[place], i - done) = entry(i, place);
  }

  Vector lengths(columns.rows());
  for (Index j = 0; j < columns.rows(); ++j) lengths[j] = norm(columns.row(j));
  const auto merit = [&](Index j) {
    const double clearance = square(lengths[j]) / (kRoundingVariances * errors[j]);
    return std::pair(std::min(clearance, 1.0), lengths[j] * noise[j]);
  };
  for (auto next = order.begin() + done; next != order.begin() + factor.rows; ++next) {
    checkpoint();
    std::iter_swap(next, std::ranges::max_element(next, order.end(), {}, merit));
    const Span pivot = columns.row(*next);
    for (const Index j : std::span(next + 1, order.end())) {
      const double coefficient = dot(columns.row(j), pivot) / square(lengths[*next]);
      add_scaled(columns.row(j), -coefficient, pivot);
      lengths[j] = norm(columns.row(j));
      errors[j] += square(coefficient) * errors[*next];
    }
  }
  return order;
}

// A null vector to a row, one for each column outside the basis of `largest_basis_first`. It is
// that column's regression on the basis, without the coefficients that rounding could account for.
Matrix dependencies_of(ConstView factor, Span noise) {
  const Indices order = largest_basis_first(factor, noise);
  Matrix columns = transposed(factor);
  for (Index j = 0; j < factor.cols; ++j) scale(columns.row(j), 1 / noise[j]);
  const Index rank = factor.rows;
  const Index width = factor.cols;
  const Reflectors q = Reflectors::qr(reordered(columns, order));
  Matrix found = coefficients(q, rank, {rank, width});

  Matrix inverse = Matrix::identity(rank, rank);
  solve_upper(q.r_block(rank, {0, rank}), Form::kPlain, inverse);
  Vector variances(rank);  // of each coefficient, per unit of noise
  add_column_squares(variances, inverse);

  Matrix nulls(found.rows(), width);
  for (Index d = 0; d < found.rows(); ++d) {
    checkpoint();
    const double allowed = kRoundingVariances * (1 + square(norm(found.row(d))));
    Indices support;
    for (Index i = 0; i < rank; ++i) {
      if (square(found(d, i)) > allowed * variances[i]) support.push_back(i);
    }
    const Index count = std::ssize(support);
    const bool affordable = count * count * found.rows() <= kMostRefitWork * width * width;
    if (count < rank && affordable) refit(q, rank + d, support, found.row(d));
    nulls(d, order[rank + d]) = -1 / noise[order[rank + d]];
    for (Index i = 0; i < rank; ++i) nulls(d, order[i]) = found(d, i) / noise[order[i]];
  }
  return nulls;
}

// The least variance among the features that a dependency involves.
double least_variance(Span null, Span variances) {
  double least = kInfinity;
  for (Index j = 0; j < std::ssize(null); ++j) {
    if (null[j] != 0) least = std::min(least, variances[j]);
  }
  return least;
}

// Reflects the last of `basis` onto the part of `vector` in their span. The one nearest to that
// takes its place first, so that small features are not swamped and uninvolved ones not touched.
void reflect_last_onto(View basis, Span vector) {
  Matrix along = inner_products(as_row(vector), basis);
  const auto v = along.row(0);
  const auto nearest = std::ranges::max_element(v, {}, [](double x) { return std::abs(x); });
  std::ranges::swap_ranges(basis.row(nearest - v.begin()), basis.row(basis.rows - 1));
  std::swap(*nearest, v.back());
  scale(v, 1 / v.back());
  const double length = norm(v);
  v.back() += length;
  const Matrix combined = product(along, basis);
  for (Index i = 0; i < basis.rows; ++i) {
    if (v[i] != 0) add_scaled(basis.row(i), -v[i] / (length * v.back()), combined.row(0));
  }
}

}  // namespace

// A column's last non-zero entry says which row it can be the pivot of.
Indices triangular_pivots(ConstView factor, Span noise) {
  Indices pivots(factor.rows);
  std::vector<bool> has_ended(factor.cols);
  for (Index i = factor.rows - 1; i >= 0; --i) {
    double largest = 0;
    for (Index j = 0; j < factor.cols; ++j) {
      if (has_ended[j] || factor(i, j) == 0) continue;
      has_ended[j] = true;
      const double size = std::abs(factor(i, j)) / noise[j];
      if (size > largest) pivots[i] = j;
      largest = std::max(largest, size);
    }
    if (largest == 0) return {};
  }
  return pivots;
}

Matrix basis_ending_in_null_space(ConstView factor, Span noise) {
  Vector variances(factor.cols);
  add_column_squares(variances, factor);
  Vector is_zero(factor.cols);
  for (Index j = 0; j < factor.cols; ++j) is_zero[j] = variances[j] == 0 ? 1 : 0;
  const Indices order = ascending_order(is_zero);  // a column of zeros is its own null vector
  const Indices varying(order.begin(), order.begin() + std::ranges::count(is_zero, 0.0));
  const Index width = std::ssize(varying);

  Matrix basis = Matrix::identity(factor.cols, factor.cols);
  if (factor.rows < width) {
    variances = reordered(variances, varying);
    const Matrix nulls =
        dependencies_of(gather_columns(factor, varying), reordered(noise, varying));
    // Those among large features go first, and so stay unmixed with small ones.
    Vector keys(nulls.rows());
    for (Index d = 0; d < nulls.rows(); ++d) keys[d] = -least_variance(nulls.row(d), variances);
    Index left = width;
    for (const Index d : ascending_order(keys)) {
      checkpoint();
      reflect_last_onto(basis.rows_in({0, left--}).cols_in({0, width}), nulls.row(d));
    }
  }
  return scatter_columns(basis, order);
}

}  // namespace ridgeleap
