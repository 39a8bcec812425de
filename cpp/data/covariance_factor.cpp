#include "data/covariance_factor.hpp"

#include <optional>

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/householder.hpp"

namespace ridgeleap {

namespace {

// Rows whose products, after `centre` is taken away and weights applied, give `covariance`.
struct Source {
  const Rows* rows;
  const SplitMean* centre;
  const Covariance* covariance;
  Vector noise;

  Index most_rank() const {
    return std::clamp<Index>(covariance->centre.count - 1, 0, rows->n_features);
  }
  double flops(Index per_value) const {
    return static_cast<double>(rows->count() * rows->columns()) * static_cast<double>(per_value);
  }
};

// The targets that the features explain so well that the rounding of cross-products would show. It
// may show in the residual variance, var(y) − wᵀSw, where the terms cancel. Or it may show in the
// weight of the smallest feature, if that magnifies it by more than `spare`.
Indices closely_fitted(const Cholesky& cholesky, Span variances, Span residual_variances,
                       double spare) {
  const Index n_features = std::ssize(variances) - std::ssize(residual_variances);
  Indices suspects;
  for (Index k = 0; k < std::ssize(residual_variances); ++k) {
    if (residual_variances[k] < variances[n_features + k] / 2) suspects.push_back(n_features + k);
  }
  double least_variance = kInfinity;
  for (const Index pivot : cholesky.pivots())
    least_variance = std::min(least_variance, variances[pivot]);
  Indices found;
  for_each_block({0, std::ssize(suspects)}, 256, [&](Range range) {
    const Indices some(suspects.begin() + range.begin, suspects.begin() + range.end);
    const Matrix combinations = cholesky.residual_combinations(some);
    for (Index v = 0; v < combinations.rows(); ++v) {
      double terms = variances[some[v]];
      for (Index j = 0; j < n_features; ++j) terms += square(combinations(v, j)) * variances[j];
      const double allowed = kTargetVarianceError * variances[some[v]] +
                             kErrorBudget * residual_variances[some[v] - n_features];
      if (kQuadraticFormError * terms > allowed ||
          std::sqrt(terms) > spare * std::sqrt(least_variance) * norm(combinations.row(v)))
        found.push_back(some[v]);
    }
  });
  return found;
}

// For each of `columns` less its projection: its products with the features, then with itself.
Matrix residual_products(const Source& source, const Indices& columns, ConstView combinations) {
  const Rows& rows = *source.rows;
  const Range features{0, rows.n_features};
  const double flops = source.flops(4 * combinations.rows + 40);
  const Index pieces = piece_count(flops, std::min<Index>(rows.count() / 256, 64));
  return parallel_sum({0, rows.count()}, pieces, flops, [&](Range piece) {
    Matrix sums(combinations.rows, rows.n_features + 1);
    Matrix buffer = Matrix::unset(std::min<Index>(128, piece.size()), rows.columns());
    Matrix residual_buffer = Matrix::unset(combinations.rows, buffer.rows());
    for_each_block(piece, buffer.rows(), [&](Range range) {
      const View block = buffer.rows_in({0, range.size()});
      const View residuals = residual_buffer.cols_in({0, range.size()});
      load_weighted(rows, range, *source.centre, block);
      multiply(combinations, block.cols_in(features), Form::kTransposed, residuals);
      for (Index v = 0; v < residuals.rows; ++v) {
        for (Index i = 0; columns[v] >= rows.n_features && i < block.rows; ++i) {
          residuals(v, i) += block(i, columns[v]);
        }
        sums(v, rows.n_features) += dot(residuals.row(v), residuals.row(v));
      }
      multiply(residuals, block.cols_in(features), Form::kPlain, sums.cols_in(features), 1, 1);
    });
    return sums;
  });
}

// Cholesky QR. It succeeds if the features are well conditioned once scaled, apart from exact
// dependencies. Cross-products cannot tell those from near ones, so their residuals are measured in
// a pass over the rows, as are those of closely fitted targets.
std::optional<CovarianceFactor> from_products(const Source& source) {
  const Covariance& covariance = *source.covariance;
  const Index n_features = covariance.n_features;
  const Vector variances = covariance.variances();
  Vector lengths(n_features);
  for (Index j = 0; j < n_features; ++j) {
    lengths[j] = std::sqrt(variances[j]) > source.noise[j] ? std::sqrt(variances[j]) : 0;
  }
  Cholesky cholesky(covariance.covariances(), lengths, source.most_rank());
  const double condition = cholesky.condition();
  if (condition > trusted_condition(covariance.centre, covariance.target_variances))
    return std::nullopt;

  CovarianceFactor summary{covariance.centre, n_features, cholesky.factor(),
                           covariance.target_variances};
  for (Index i = 0; i < cholesky.rank(); ++i) {
    for (Index k = 0; k < summary.targets().cols; ++k) {
      summary.residual_variances[k] -= square(summary.targets()(i, k));
    }
  }
  for (double& value : summary.residual_variances) value = std::max(value, 0.0);

  const double trusted =
      trusted_condition(covariance.centre, covariance.target_variances, summary.residual_variances,
                        n_features - std::ranges::count(lengths, 0.0));
  Indices uncertain =
      closely_fitted(cholesky, variances, summary.residual_variances, trusted / condition);
  for (const Index feature : cholesky.dependents()) uncertain.push_back(feature);
  if (uncertain.empty()) return summary;

  const Matrix combinations = cholesky.residual_combinations(uncertain);
  const Matrix products = residual_products(source, uncertain, combinations);
  const Vector removed = cholesky.refine(uncertain, products);
  for (Index v = 0; v < products.rows(); ++v) {
    const double left = std::max(products(v, n_features) - removed[v], 0.0);
    if (uncertain[v] >= n_features) {
      summary.residual_variances[uncertain[v] - n_features] = left;
      continue;
    }
    double noise = 0;
    for (Index j = 0; j < n_features; ++j) noise += square(combinations(v, j) * source.noise[j]);
    if (left > noise && cholesky.rank() < source.most_rank()) return std::nullopt;
  }
  summary.factor = cholesky.factor();
  return summary;
}

// Rotates the targets along with the features and keeps the first `rank` rows. Feature j of the
// result is column position[j] of R.
void keep_leading_rows(CovarianceFactor& summary, const Reflectors& q, const Indices& position,
                       Index rank) {
  Matrix targets = transposed(summary.targets());
  q.apply(Form::kTransposed, targets);
  summary.factor = Matrix::unset(rank, summary.factor.cols());
  for (Index j = 0; j < summary.n_features; ++j) {
    for (Index i = 0; i < rank; ++i) summary.factor(i, j) = q.r(i, position[j]);
  }
  for (Index k = 0; k < targets.rows(); ++k) {
    for (Index i = 0; i < rank; ++i) summary.factor(i, summary.n_features + k) = targets(k, i);
    const Span dropped = targets.row(k).subspan(rank);
    summary.residual_variances[k] += dot(dropped, dropped);
  }
}

// In this order QR errs little beside each row's own size, however unequal their weights.
void put_longest_rows_first(CovarianceFactor& summary) {
  const ConstView features = summary.features();
  Vector units(features.cols);
  add_column_squares(units, features);
  for (double& unit : units) unit = unit > 0 ? 1 / std::sqrt(unit) : 0;
  Vector keys(features.rows);
  for (Index i = 0; i < features.rows; ++i) {
    for (Index j = 0; j < features.cols; ++j) keys[i] -= square(features(i, j) * units[j]);
  }
  summary.factor = reordered(summary.factor, ascending_order(keys));
}

// Drops the directions in which the features vary by no more than their rounding, by QR with column
// pivoting in units of each feature's noise. What is left of a dependent column is the sum of the
// errors of those that it depends on, each at most 1, with coefficients that pivoting keeps near 1.
void reveal_rank(CovarianceFactor& summary, const Source& source) {
  put_longest_rows_first(summary);
  Matrix columns = transposed(summary.features());
  for (Index j = 0; j < summary.n_features; ++j) {
    const bool constant = norm(columns.row(j)) <= source.noise[j];
    scale(columns.row(j), constant ? 0 : 1 / source.noise[j]);
  }
  Indices order;
  const Reflectors q = Reflectors::pivoted_qr(std::move(columns), order);
  const double threshold = std::sqrt(static_cast<double>(summary.n_features));
  Index rank = 0;
  while (rank < std::min(q.size(), source.most_rank()) && std::abs(q.r(rank, rank)) > threshold) {
    ++rank;
  }
  Indices position(summary.n_features);
  for (Index i = 0; i < summary.n_features; ++i) position[order[i]] = i;
  keep_leading_rows(summary, q, position, rank);
  scale_columns(summary.factor.cols_in({0, summary.n_features}), source.noise);
}

// Whether a square, triangular factor is so far from singular that `reveal_rank` would keep it all.
bool is_clearly_independent(const CovarianceFactor& summary, const Source& source) {
  Vector units = source.noise;
  for (double& unit : units) unit = 1 / unit;
  Matrix scaled(summary.features());
  scale_columns(scaled, units);
  return source.most_rank() == summary.n_features &&
         least_singular_value(scaled) >
             kClearIndependence * std::sqrt(static_cast<double>(summary.n_features)) &&
         take_shortcut("rank without pivoting");
}

CovarianceFactor from_rows(const Source& source) {
  const Rows& rows = *source.rows;
  const auto load = [&](Range some, View out) { load_weighted(rows, some, *source.centre, out); };
  CovarianceFactor summary{SplitMean(), rows.n_features, {}, Vector(rows.targets.cols)};
  const bool is_tall = rows.count() > rows.n_features + kMostRowsPastSquare;
  if (is_tall) {
    summary = factor_by_qr(rows.count(), rows.n_features, rows.targets.cols, load);
  } else {
    summary.factor = Matrix::unset(rows.count(), rows.columns());
    load({0, rows.count()}, summary.factor);
  }
  summary.centre = source.covariance->centre;
  if (!is_tall || !is_clearly_independent(summary, source)) reveal_rank(summary, source);
  return summary;
}

CovarianceFactor factor_covariance(const Source& source) {
  std::optional<CovarianceFactor> summary = from_products(source);
  return summary ? std::move(*summary) : from_rows(source);
}

// Shortens a factor that is taller than wide, by QR.
void triangularise(CovarianceFactor& summary) {
  if (summary.factor.rows() <= summary.n_features) return;
  Indices position(summary.n_features);
  std::iota(position.begin(), position.end(), 0);
  keep_leading_rows(summary, Reflectors::qr(transposed(summary.features())), position,
                    summary.n_features);
}

}  // namespace

CovarianceFactor factor_by_qr(Index count, Index n_features, Index targets,
                              const std::function<void(Range, View)>& load) {
  const Index block_rows =
      std::clamp<Index>(4 * n_features, kFewestQrRows, std::max(n_features, kLongestRowSum));
  const auto compute = [&](Range piece) {
    CovarianceFactor summary{SplitMean(), n_features, Matrix(0, n_features + targets),
                             Vector(targets)};
    for_each_block(piece, block_rows, [&](Range range) {
      Matrix taller = Matrix::unset(summary.factor.rows() + range.size(), n_features + targets);
      copy(summary.factor, taller);
      load(range, taller.rows_in({summary.factor.rows(), taller.rows()}));
      summary.factor = std::move(taller);
      put_longest_rows_first(summary);
      triangularise(summary);
    });
    return summary;
  };
  const double flops = static_cast<double>(count * (n_features + targets)) *
                       static_cast<double>(6 * n_features + 100);
  const Index pieces = piece_count(flops, std::min<Index>(count / (2 * block_rows), 32));
  return parallel_fold(
      pieces, flops, [&](Index i) { return compute(Range{0, count}.piece(i, pieces)); },
      [](CovarianceFactor& total, const CovarianceFactor& part) {
        total.factor = stacked(total.factor, part.factor);
        add_scaled(total.residual_variances, 1, part.residual_variances);
        put_longest_rows_first(total);
        triangularise(total);
      });
}

Covariance CovarianceFactor::covariance() const {
  Covariance result = covariance_of(factor, n_features, centre);
  add_scaled(result.target_variances, 1, residual_variances);
  return result;
}

CovarianceFactor factor_covariance(const Rows& rows, const Covariance& covariance) {
  return factor_covariance(
      Source{&rows, &covariance.centre, &covariance, rounding_noise(covariance, rows.noise)});
}

// The factors and the parts' distances from the joint mean stand in for the rows.
CovarianceFactor factor_covariance(std::span<const CovarianceFactor* const> parts,
                                   const Covariance& covariance, Span noise) {
  const SplitMean& joint = covariance.centre;
  Index height = 0;
  for (const CovarianceFactor* part : parts) height += part->factor.rows() + 1;
  Matrix stack = Matrix::unset(height, joint.columns());
  Vector residual_variances(covariance.target_variances.size());
  Index top = 0;
  for (const CovarianceFactor* part : parts) {
    const View own = stack.rows_in({top, top + part->factor.rows() + 1});
    copy(part->factor, own);
    for (Index j = 0; j < own.cols; ++j) own(own.rows - 1, j) = part->centre.minus(joint, j);
    const double fraction = part->centre.weight / joint.weight;
    for (Index i = 0; i < own.rows; ++i) scale(own.row(i), std::sqrt(fraction));
    add_scaled(residual_variances, fraction, part->residual_variances);
    top += own.rows;
  }

  Covariance of_stack = covariance;
  std::ranges::fill(of_stack.target_variances, 0);
  add_column_squares(of_stack.target_variances,
                     stack.cols_in({covariance.n_features, stack.cols()}));
  SplitMean nothing(joint.columns());
  nothing.weight = 1;
  const Rows rows = Rows::of(stack.cols_in({0, covariance.n_features}),
                             stack.cols_in({covariance.n_features, stack.cols()}));
  CovarianceFactor summary =
      factor_covariance(Source{&rows, &nothing, &of_stack, rounding_noise(covariance, noise)});
  add_scaled(summary.residual_variances, 1, residual_variances);
  return summary;
}

CovarianceFactor merged(std::span<const CovarianceFactor* const> parts) {
  Covariance covariance = parts.front()->covariance();
  for (const CovarianceFactor* part : parts.subspan(1)) covariance.merge(part->covariance());
  return factor_covariance(parts, covariance, {});
}

CovarianceFactor summarise(const Rows& rows, const Covariance* covariance) {
  if (rows.count() > 2 * rows.n_features) {
    return covariance != nullptr ? factor_covariance(rows, *covariance)
                                 : factor_covariance(rows, covariance_of(rows));
  }
  const Range all{0, rows.count()};
  SelfCentredBlocks blocks(rows, all.size(), rows.total_weight(all));
  Matrix factor(blocks.load(all));
  CovarianceFactor summary{blocks.centre(), rows.n_features, std::move(factor),
                           Vector(rows.targets.cols)};
  require_below(summary.centre.shift, kLargestValue);
  for (Index i = 0; i < all.size(); ++i) require_below(summary.factor.row(i), 2 * kLargestValue);
  return summary;
}

}  // namespace ridgeleap
