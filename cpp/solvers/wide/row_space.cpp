#include "solvers/wide/row_space.hpp"

#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/cross_products.hpp"
#include "linalg/householder.hpp"
#include "linalg/orthogonalize.hpp"
#include "solvers/wide/kernel.hpp"
#include "solvers/wide/row_qr.hpp"

namespace ridgeleap {

namespace {

// The Frobenius norm of the rows' covariance, from the upper triangle of their kernel. It is at
// least λ_max and at least trace/√N, which between them set the size of the kernel's rounding.
double covariance_norm(ConstView kernel, const Rows& rows) {
  const double total = rows.total_weight({0, rows.count()});
  double unit = 0;  // keeps the squares in range
  for (Index i = 0; i < kernel.rows; ++i) unit = std::max(unit, kernel(i, i));
  double sum = 0;
  for (Index i = 0; i < kernel.rows; ++i) {
    double row = -rows.weight(i) * square(kernel(i, i) / unit) / 2;
    for (Index j = i; j < kernel.rows; ++j) row += rows.weight(j) * square(kernel(i, j) / unit);
    sum += 2 * (rows.weight(i) / total) * (row / total);
  }
  return unit * std::sqrt(sum);
}

// Whether the rows that are not pivots lie in the pivots' span to rounding. The kernel cannot
// tell, having squared that rounding, so their residuals are formed from the rows themselves.
bool settle_dependents(Cholesky& cholesky, const CentredRows& rows, Span lengths) {
  const Indices dependents = cholesky.dependents();
  bool settled = true;
  for_each_block({0, std::ssize(dependents)}, 64, [&](Range range) {
    if (!settled) return;
    const Indices some(dependents.begin() + range.begin, dependents.begin() + range.end);
    const Matrix combinations = cholesky.residual_combinations(some);
    const Matrix residuals = rows.transposed_times(combinations);
    const Vector removed = cholesky.refine(some, rows.times(residuals));
    for (Index v = 0; v < residuals.rows(); ++v) {
      double terms = 0;
      for (Index i = 0; i < rows.count(); ++i) terms += square(combinations(v, i) * lengths[i]);
      const double left = dot(residuals.row(v), residuals.row(v)) - removed[v];
      settled = settled && left <= square(kRowRounding) * terms;
    }
  });
  return settled;
}

}  // namespace

Indices large_features(Span variances, Index rows) {
  const Index most =
      std::min(std::max(rows / 4, kLargeFeatureAllowance), std::ssize(variances) - 1);
  Indices order = to_indices({0, std::ssize(variances)});
  std::ranges::partial_sort(order, order.begin() + most, std::greater<>(),
                            [&](Index f) { return std::pair(variances[f], f); });
  const double total = std::reduce(variances.begin(), variances.end());
  double rest = 0;
  for (const Index f : std::span(order).subspan(most)) rest += variances[f];
  Index count = most;
  for (; count > 0 && variances[order[count - 1]] <= rest; --count)
    rest += variances[order[count - 1]];
  order.resize(total > kLargeFeatureRatio * rest ? count : 0);
  return order;
}

RowSpace::RowSpace(const Rows& rows, ColumnStats& stats)
    : rows_(rows),
      small_(rows),
      centre_(stats.centre),
      large_(large_features(Span(stats.variances).first(rows.n_features), rows.count())),
      vectors_(0, rows.n_features) {
  require_resolved(stats.centre, stats.variances, {0, rows.n_features});
  coordinates_ = std::make_shared<const Matrix>(large_coordinates(rows, centre_));
  if (large_.empty()) return;
  note_that_ran("wide: large features apart");
  Vector mask(rows.n_features, 1);
  for (const Index f : large_) {
    origin_.push_back(centre_.mean(f));
    noise_.push_back(centre_.rounding(f, stats.variances[f]));
    mask[f] = stats.variances[f] = stats.centre.shift[f] = stats.centre.remainder[f] = 0;
  }
  small_ = with_scaled_features(rows, mask);
}

// With A the centred rows and AAᵀ = RᵀR, the columns of R are the rows' coordinates in the basis
// R⁻ᵀA. But rows centred on their mean m sum to zero, which makes the kernel singular, and their
// span misses m. Centring on (1 − κ)·m mends both: the rows then average κ·m. κ makes that as long
// as the mean of N typical centred rows, so the kernel's condition does not suffer.
std::shared_ptr<const RowSpace> RowSpace::by_kernel(const Rows& rows) {
  ColumnStats stats = column_stats(rows);
  RowSpace space(rows, stats);
  const Index count = rows.count();
  const Vector mean = stats.centre.means({0, rows.n_features});
  const double length = norm(mean);
  const double variance =
      std::reduce(stats.variances.begin(), stats.variances.begin() + rows.n_features);
  if (variance == 0 || length < kSmallestScale * std::sqrt(variance)) return nullptr;
  const double kappa = std::sqrt(variance / static_cast<double>(count)) / length;

  space.pivot_centre_ = stats.centre;
  for (SplitMean* centre : {&space.centre_, &space.pivot_centre_})
    add_scaled(std::span(centre->remainder).first(rows.n_features), -kappa, mean);
  const Matrix kernel = kernel_of(space.small_, space.pivot_centre_);
  Vector lengths(count);
  for (Index i = 0; i < count; ++i) lengths[i] = std::sqrt(kernel(i, i));
  Cholesky cholesky(kernel, lengths, count);

  const double trusted =
      trusted_condition(stats.centre, Span(stats.variances).subspan(rows.n_features));
  // Rows that differ only in features below the kernel's rounding would pass for dependent.
  const bool may_hide =
      cholesky.rank() < count && stats.least_variance(rows.n_features) < kEpsilon * variance;
  const double condition = cholesky.condition();
  if (condition > trusted || may_hide) space.trusted_l2_ = covariance_norm(kernel, rows) / trusted;
  if (cholesky.rank() == count && condition <= square(kSvdConditionFraction * trusted))
    space.refined_noise_ = kRowRounding / 2 * std::sqrt(variance);
  if (!settle_dependents(cholesky, CentredRows(space.small_, space.pivot_centre_), lengths))
    return nullptr;

  const Indices pivots = cholesky.pivots();
  const Matrix factor = cholesky.factor();
  space.pivots_ = space.small_.select(pivots);
  space.triangle_ = Matrix::unset(factor.rows(), factor.rows());
  Vector origin(factor.rows());  // (1 − κ)·m, from the mean coordinates, which are κ·m
  Vector noise(factor.rows());
  for (Index j = 0; j < factor.rows(); ++j) {
    for (Index i = 0; i < factor.rows(); ++i) space.triangle_(j, i) = factor(j, pivots[i]);
    for (Index i = 0; i < count; ++i) origin[j] += rows.weight(i) * factor(j, i);
    noise[j] = kRowRounding / 2 * std::sqrt(variance) / cholesky.sine(j);
  }
  scale(origin, (1 / kappa - 1) / stats.centre.weight);
  space.append(transposed(factor), origin, noise);
  return std::make_shared<const RowSpace>(std::move(space));
}

// Written out, the basis B = R⁻ᵀA spans the rows to ε·√κ, where κ is the kernel's condition number,
// but BBᵀ = I + E with ‖E‖ near ε·κ. One Newton step towards the polar factor, (I − E/2)·B, is
// orthonormal but for E², and coordinates in it are (I + E/2) times those in B.
std::shared_ptr<const RowSpace> RowSpace::refined() const {
  if (!refined_noise_ || !take_shortcut("wide: refined kernel basis")) return nullptr;
  const Index count = rows_.count();
  Matrix by_feature = Matrix::unset(count, rows_.n_features);  // Bᵀ
  load_centred(pivots_.value(), {0, count}, {0, rows_.n_features}, pivot_centre_, by_feature);
  by_feature = transposed(by_feature);
  solve_upper(triangle_, Form::kTransposed, by_feature);
  Matrix half(count, count);  // E/2
  add_transposed_product(by_feature, by_feature, 0.5, half);
  for (Index i = 0; i < count; ++i) {
    half(i, i) -= 0.5;
    for (Index j = 0; j < i; ++j) half(i, j) = half(j, i);
  }

  RowSpace space = *this;
  space.pivots_.reset();
  space.triangle_ = {};
  space.vectors_ = transposed(by_feature);
  add_scaled(space.vectors_.values(), -1, inner_products(half, by_feature).values());
  const Range range = implicit_range();
  Matrix moved = stacked(*coordinates_, as_row(origin_));
  add(moved.cols_in(range), product(moved.cols_in(range), half));
  space.coordinates_ = std::make_shared<const Matrix>(moved.rows_in({0, count}));
  space.origin_ = to_vector(moved.row(count));
  std::fill(space.noise_.begin() + range.begin, space.noise_.end(), *refined_noise_);
  space.trusted_l2_ = 0;
  return std::make_shared<const RowSpace>(std::move(space));
}

std::shared_ptr<const RowSpace> RowSpace::by_qr(const Rows& rows) {
  note_that_ran("wide: QR");
  ColumnStats stats = column_stats(rows);
  RowSpace space(rows, stats);
  RowBasis basis = row_basis_by_qr(space.small_, std::move(stats));
  space.vectors_ = std::move(basis.vectors);
  space.append(basis.coordinates, basis.origin, basis.noise);
  if (space.size() == 0) space.include(Matrix::identity(1, rows.n_features));  // all rows are zero
  return std::make_shared<const RowSpace>(std::move(space));
}

void RowSpace::append(ConstView coordinates, Span origin, Span noise) {
  coordinates_ = std::make_shared<const Matrix>(side_by_side(*coordinates_, coordinates));
  origin_.insert(origin_.end(), origin.begin(), origin.end());
  noise_.insert(noise_.end(), noise.begin(), noise.end());
}

Rows RowSpace::coordinates() const {
  const auto noise = std::make_shared<const Vector>(noise_);
  Rows rows = with_features(rows_, coordinates_);
  rows.noise = *noise;
  rows.owner =
      std::make_shared<const std::pair<decltype(noise), decltype(rows.owner)>>(noise, rows.owner);
  return rows;
}

RowSet RowSpace::apply(const RowSet& set) const {
  const Rows& rows = set.rows.value();
  if (!rows_.subset && rows_.owner && rows.owner == rows_.owner)  // the space's own rows
    return {rows.subset ? coordinates().select(*rows.subset) : coordinates()};
  return {with_features(rows, std::make_shared<const Matrix>(coordinates_of(rows, centre_)))};
}

Matrix RowSpace::large_coordinates(const Rows& rows, const SplitMean& centre) const {
  Matrix out = Matrix::unset(rows.count(), std::ssize(large_));
  for (Index j = 0; j < out.cols(); ++j)
    load_centred(rows, {0, rows.count()}, {large_[j], large_[j] + 1}, centre,
                 out.cols_in({j, j + 1}));
  return out;
}

Matrix RowSpace::coordinates_of(const Rows& rows, const SplitMean& centre) const {
  Matrix out = Matrix::unset(rows.count(), size());
  copy(large_coordinates(rows, centre), out);
  if (pivots_) {
    for_each_block({0, rows.count()}, kKernelRowsAtOnce, [&](Range some) {
      Matrix products = cross_kernel(rows, some, centre, *pivots_, pivot_centre_);
      solve_upper(triangle_, Form::kTransposed, products);
      copy(products, out.rows_in(some).cols_in(implicit_range()));
    });
  }
  if (vectors_.rows() > 0)
    copy_transposed(CentredRows(rows, centre).times(vectors_), out.cols_in(explicit_range()));
  return out;
}

Matrix RowSpace::pull_back(ConstView coordinates) const {
  Matrix weights = product(coordinates.cols_in(explicit_range()), vectors_);
  if (pivots_) {
    Matrix combinations(coordinates.cols_in(implicit_range()));
    solve_upper(triangle_, Form::kPlain, combinations);
    add(weights, CentredRows(*pivots_, pivot_centre_).transposed_times(combinations));
  }
  for (Index i = 0; i < weights.rows(); ++i) {
    for (Index j = 0; j < std::ssize(large_); ++j) weights(i, large_[j]) += coordinates(i, j);
  }
  return weights;
}

// Three sweeps, since the implicit basis is orthonormal only to the kernel's accuracy.
Matrix RowSpace::include(ConstView weights) {
  Matrix rest(weights);
  const Matrix inside = remove_span(
      [&](ConstView some) { return coordinates_of(Rows::of(some), SplitMean(some.cols)); },
      [&](ConstView coordinates) { return pull_back(coordinates); }, rest, 3);
  Matrix added(0, rest.cols());
  for (Index i = 0; i < rest.rows(); ++i) extend_basis(added, rest.row(i), norm(weights.row(i)));
  vectors_ = stacked(vectors_, added);

  append(Matrix(rows_.count(), added.rows()), Vector(added.rows()), Vector(added.rows()));
  return side_by_side(inside, inner_products(rest, added));
}

}  // namespace ridgeleap
