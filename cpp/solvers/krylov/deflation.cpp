#include "solvers/krylov/deflation.hpp"

#include "base/accuracy.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/lanczos.hpp"
#include "linalg/orthogonalize.hpp"
#include "solvers/direct/direct_factorization.hpp"

namespace ridgeleap {

namespace {

// `large`, and then the other features, without the empty ones where that pays.
Indices large_then_small(const Rows& rows, const ColumnStats& stats, const Indices& large) {
  std::vector<bool> is_small(rows.n_features, true);
  for (const Index j : large) is_small[j] = false;
  const auto is_empty = [&](Index j) {
    return stats.variances[j] == 0 && stats.centre.mean(j) == 0;
  };
  Indices small = to_indices({0, rows.n_features});
  std::erase_if(small, [&](Index j) { return !is_small[j]; });
  const Index empty = std::ranges::count_if(small, is_empty);
  if (rows.sparse() != nullptr && empty < std::ssize(small) &&
      kFeaturesPerEmptyColumn * empty >= rows.n_features && take_shortcut("krylov: empty columns"))
    std::erase_if(small, is_empty);
  small.insert(small.begin(), large.begin(), large.end());
  return small;
}

}  // namespace

std::vector<Indices> large_columns(const Rows& rows, const ColumnStats& stats) {
  Indices order = to_indices({0, rows.n_features});
  std::erase_if(order, [&](Index j) { return stats.variances[j] == 0; });
  const Index room = std::max(2 * rows.entries(), kLargeColumnValues) / rows.count();
  const Index most =
      std::min({kMostLargeColumns, room, stats.centre.count / 2, std::ssize(order) - 1});
  if (most <= 0) return {Indices()};
  std::ranges::partial_sort(order, order.begin() + most + 1, {},
                            [&](Index j) { return std::pair(-stats.variances[j], j); });
  const auto variance = [&](Index place) { return stats.variances[order[place]]; };

  Index gap = 0;
  Index bulk = 0;
  for (Index count = 1; count <= most; ++count) {
    if (variance(count - 1) >= 2 * kDeflatedSeparation * variance(count) &&
        variance(0) >= kHarmlessCondition * variance(count))
      gap = count;
    if (variance(count - 1) >= kAboveBulk * variance(most)) bulk = count;
  }
  std::vector<Indices> choices;
  for (const Index count : {gap, bulk, bulk > gap ? most : 0}) {
    if (choices.empty() || count > std::ssize(choices.back()))
      choices.emplace_back(order.begin(), order.begin() + count);
  }
  return choices;
}

DeflatedRows::DeflatedRows(const Rows& rows, const ColumnStats& stats, const FactorOptions& options,
                           const Indices& large)
    : features_(large_then_small(rows, stats, large)),
      roots_(rows.count()),
      small_(rows, stats.centre, {features_.begin() + std::ssize(large), features_.end()}) {
  const SplitMean& centre = stats.centre;
  for (Index i = 0; i < count(); ++i) roots_[i] = std::sqrt(rows.weight(i) / centre.weight);
  Vector mean = large.empty() ? Vector() : rotate_large_columns(rows, centre, options, large);
  const Vector dependent(mean.begin() + n_large(), mean.end());
  mean.resize(n_large());
  for (const Index j : std::span(features_).subspan(large.size())) {
    variances_.push_back(stats.variances[j]);
    mean.push_back(options.centred ? 0 : centre.mean(j));
  }

  if (n_large() > 0) q_ = dominant_subspace();
  if (q_.size() > 0) {
    note_that_ran("krylov: deflation");
    triplets_ = singular_triplets(q_);
  }
  mean_ = split_rotated(as_row(dependent), Matrix(as_row(mean)));

  // V weighs a large column by about the ratio of Ã's spread to its own.
  const double largest = std::ranges::max(column_variances());
  for (const Index j : features_) {
    const double variance = stats.variances[j];
    mean_error_ +=
        square(centre.rounding(j, variance)) * (variance > largest ? largest / variance : 1);
  }
  mean_error_ = std::sqrt(mean_error_);
}

// The direct solver diagonalises the large columns' own covariance, however they are scaled, and
// finds their exact dependencies, which are null vectors of all of A. Returns the mean along the
// axes.
Vector DeflatedRows::rotate_large_columns(const Rows& rows, const SplitMean& centre,
                                          const FactorOptions& options, const Indices& large) {
  const Index size = std::ssize(large);
  Matrix columns = Matrix::unset(size, count());
  const auto load = [&](Span shift) {
    for (Index j = 0; j < size; ++j)
      rows.load({0, count()}, {large[j], large[j] + 1}, shift, {&columns(j, 0), count(), 1, 1});
  };
  load(Vector(rows.n_features));
  const Matrix no_target(count(), 1);
  Vector weights;
  for (Index i = 0; i < count() && !rows.weights.empty(); ++i) weights.push_back(rows.weight(i));
  Rows dense = Rows::of(columns, no_target, true);
  dense.weights = weights;
  const ModelPointer found =
      direct_factorization(covariance_source(std::make_shared<const RowBlocks>(dense), {{0, 1}}),
                           {options.intercept, options.centred})
          ->reduce({{0, 1}}, nullptr);

  Indices descending = to_indices({0, size});
  std::ranges::reverse(descending);
  axes_ = found->basis.to_user_weights(reordered(Matrix::identity(size, size), descending));
  variances_ = reordered(found->model->variances, descending);
  std::erase(variances_, 0.0);

  load(centre.shift);
  for (Index j = 0; j < size; ++j) {
    for (double& value : columns.row(j)) value -= centre.remainder[large[j]];
  }
  large_ = product(axes_.rows_in({0, std::ssize(variances_)}), columns);
  scale_columns(large_, roots_);
  return reordered(found->model->mean, descending);
}

Matrix DeflatedRows::times(ConstView vectors) const {
  Matrix samples = small_.times(vectors.cols_in({n_large(), vectors.cols}));
  scale_columns(samples, roots_);
  if (n_large() > 0) multiply(vectors.cols_in({0, n_large()}), large_, Form::kPlain, samples, 1, 1);
  return samples;
}

Matrix DeflatedRows::transposed_times(ConstView vectors) const {
  Matrix weighted(vectors);
  scale_columns(weighted, roots_);
  Matrix small = small_.transposed_times(weighted);
  if (n_large() == 0) return small;
  return side_by_side(inner_products(vectors, large_), small);
}

// The SVD of A times the first columns of an orthogonal matrix, by QR and then Jacobi rotations.
// Neither is harmed by the columns' scales.
Svd DeflatedRows::singular_triplets(const Reflectors& subspace) const {
  const Index size = subspace.size();
  const Reflectors images = Reflectors::qr(times(subspace.basis(size)));
  std::optional<Svd> found = jacobi_svd(images.r_block(size, {0, size}));
  if (!found) throw KrylovLimit("the SVD of its largest columns did not converge");
  found->left = side_by_side(found->left, Matrix(size, count() - size));
  images.apply(Form::kPlain, found->left);
  return std::move(*found);
}

// Subspace iteration with a Rayleigh–Ritz step (Rutishauser, Numerische Mathematik 13, 1969), from
// the large components and one random vector. That vector finds the level of the eigenvalues
// outside, and those well above it converge fast. The others are left to Lanczos.
//
// The features are in order of size, so each Householder reflector pivots on a large one. Tiny
// entries of Q in the large features then keep their digits.
Reflectors DeflatedRows::dominant_subspace() const {
  const Index size = n_large() + 1;
  const Index length = std::ssize(variances_);
  const double largest_small = std::ranges::max(Span(variances_).subspan(n_large()));
  Matrix vectors = Matrix::identity(size, length);
  copy(random_matrix(1, length - n_large(), length),
       vectors.rows_in({n_large(), size}).cols_in({n_large(), length}));
  for (int step = 1;; ++step) {
    const Reflectors subspace = Reflectors::qr(std::move(vectors));
    const Svd ritz = singular_triplets(subspace);
    vectors = transposed_times(ritz.left);

    const double outside = std::max(square(ritz.values.back()), largest_small);
    const Index separated = std::ranges::count_if(
        ritz.values, [&](double value) { return square(value) >= kDeflatedSeparation * outside; });
    const ConstView leading = vectors.rows_in({0, separated});
    // Aᵀz outside the subspace is a row of ZᵀÃ. It shrinks once more when Aᵀz becomes the basis.
    Matrix residuals(leading);
    subspace.apply(Form::kTransposed, residuals);
    double coupling = 0;
    for (Index j = 0; j < separated; ++j) {
      const double shrinks_by = outside / square(ritz.values[j]);
      coupling = std::max(coupling, shrinks_by * norm(residuals.row(j).subspan(size)));
    }
    const bool level_is_known = step > 2;
    if (step == kMostDeflationSteps ||
        (level_is_known && coupling <= kDroppedCoupling * std::sqrt(outside)))
      return separated > 0 ? Reflectors::qr(Matrix(leading)) : Reflectors();
  }
}

Matrix DeflatedRows::matvec(ConstView vectors) const {
  if (locked() == 0) return times(vectors);
  Matrix rotated = side_by_side(Matrix(vectors.rows, locked()), vectors);
  q_.apply(Form::kPlain, rotated);
  return times(rotated);
}

Matrix DeflatedRows::rmatvec(ConstView vectors) const {
  Matrix rotated = transposed_times(vectors);
  if (locked() == 0) return rotated;
  q_.apply(Form::kTransposed, rotated);
  return Matrix(rotated.cols_in({locked(), rotated.cols()}));
}

Matrix DeflatedRows::kernel_times(ConstView vectors) const {
  if (n_large() > 0) return matvec(rmatvec(vectors));
  Matrix weighted(vectors);
  scale_columns(weighted, roots_);
  Matrix samples = small_.kernel_times(weighted);
  scale_columns(samples, roots_);
  return samples;
}

Vector DeflatedRows::eigenvalues() const {
  Vector values(axes_.rows() - n_large());
  for (const double singular_value : triplets_.values) values.push_back(square(singular_value));
  return values;
}

DeflatedRows::Split DeflatedRows::split_rotated(ConstView dependent, Matrix rotated) const {
  q_.apply(Form::kTransposed, rotated);
  return {side_by_side(dependent, inner_products(rotated.cols_in({0, locked()}), triplets_.right)),
          Matrix(rotated.cols_in({locked(), rotated.cols()}))};
}

DeflatedRows::Split DeflatedRows::split(ConstView weights) const {
  const Index size = axes_.rows();
  const Matrix along = inner_products(weights.cols_in({0, size}), axes_);
  return split_rotated(
      along.cols_in({n_large(), size}),
      side_by_side(along.cols_in({0, n_large()}), weights.cols_in({size, weights.cols})));
}

Matrix DeflatedRows::join(ConstView deflated, Matrix remainder) const {
  if (axes_.rows() == 0) return remainder;
  const Index dependencies = axes_.rows() - n_large();
  Matrix rotated = side_by_side(
      product(deflated.cols_in({dependencies, deflated.cols}), triplets_.right), remainder);
  q_.apply(Form::kPlain, rotated);
  const Matrix along =
      side_by_side(rotated.cols_in({0, n_large()}), deflated.cols_in({0, dependencies}));
  return side_by_side(product(along, axes_), rotated.cols_in({n_large(), rotated.cols()}));
}

DeflatedRows::Split DeflatedRows::split_targets(Matrix targets) const {
  scale_columns(targets, roots_);
  Matrix along = remove_span(triplets_.left, targets, 2);
  scale_columns(along, triplets_.values);
  return {side_by_side(Matrix(along.rows(), axes_.rows() - n_large()), along), std::move(targets)};
}

}  // namespace ridgeleap
