#include "core/moments.hpp"

#include <optional>

#include "core/cholesky.hpp"
#include "core/householder.hpp"
#include "core/limits.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

// Rows whose products, after `centre` is taken away and weights applied, give `scatter`.
struct Source {
  const Rows* rows;
  const Centre* centre;
  const Scatter* scatter;
  Vector noise;

  Index most_rank() const { return std::clamp<Index>(scatter->centre.count - 1, 0, rows->width); }
  double flops(Index per_value) const {
    return static_cast<double>(rows->count() * rows->columns()) * static_cast<double>(per_value);
  }
};

// Targets that the features explain so well that the scatter's rounding would show: in the rest,
// which cancels, or in the weight of the smallest feature, once magnified beyond `spare`.
Indices closely_fitted(const Cholesky& cholesky, Span variances, Span unexplained, double spare) {
  const Index width = std::ssize(variances) - std::ssize(unexplained);
  Indices suspects;
  for (Index k = 0; k < std::ssize(unexplained); ++k) {
    if (unexplained[k] < variances[width + k] / 2) suspects.push_back(width + k);
  }
  double faintest = kInfinity;
  for (const Index pivot : cholesky.pivots()) faintest = std::min(faintest, variances[pivot]);
  Indices found;
  for_each_block({0, std::ssize(suspects)}, 256, [&](Range range) {
    const Indices some(suspects.begin() + range.begin, suspects.begin() + range.end);
    const Matrix combinations = cholesky.residual_combinations(some);
    for (Index v = 0; v < combinations.rows(); ++v) {
      double terms = variances[some[v]];
      for (Index j = 0; j < width; ++j) terms += square(combinations(v, j)) * variances[j];
      const double allowed = 1e-14 * variances[some[v]] + 1e-10 * unexplained[some[v] - width];
      if (4 * kEpsilon * terms > allowed ||
          std::sqrt(terms) > spare * std::sqrt(faintest) * norm(combinations.row(v)))
        found.push_back(some[v]);
    }
  });
  return found;
}

// For each of `columns` less its projection: its products with the features, then with itself.
Matrix residual_products(const Source& source, const Indices& columns, ConstView combinations) {
  const Rows& rows = *source.rows;
  const Range features{0, rows.width};
  const double flops = source.flops(4 * combinations.rows + 40);
  const Index pieces = piece_count(flops, std::min<Index>(rows.count() / 256, 64));
  return parallel_sum({0, rows.count()}, pieces, flops, [&](Range piece) {
    Matrix sums(combinations.rows, rows.width + 1);
    Matrix buffer = Matrix::unset(std::min<Index>(128, piece.size()), rows.columns());
    Matrix residual_buffer = Matrix::unset(combinations.rows, buffer.rows());
    for_each_block(piece, buffer.rows(), [&](Range range) {
      const View block = buffer.rows_in({0, range.size()});
      const View residuals = residual_buffer.cols_in({0, range.size()});
      load_weighted(rows, range, *source.centre, block);
      multiply(combinations, block.cols_in(features), Form::kTransposed, residuals);
      for (Index v = 0; v < residuals.rows; ++v) {
        for (Index i = 0; columns[v] >= rows.width && i < block.rows; ++i) {
          residuals(v, i) += block(i, columns[v]);
        }
        sums(v, rows.width) += dot(residuals.row(v), residuals.row(v));
      }
      multiply(residuals, block.cols_in(features), Form::kPlain, sums.cols_in(features), 1, 1);
    });
    return sums;
  });
}

// Succeeds if the features are well conditioned once scaled, apart from exact dependencies.
std::optional<Moments> from_products(const Source& source) {
  const Scatter& scatter = *source.scatter;
  const Index width = scatter.width;
  const Vector variances = scatter.variances();
  Vector lengths(width);
  for (Index j = 0; j < width; ++j) {
    lengths[j] = std::sqrt(variances[j]) > source.noise[j] ? std::sqrt(variances[j]) : 0;
  }
  Cholesky cholesky(scatter.covariances(), lengths, source.most_rank());
  const double condition = cholesky.condition();
  if (condition > trusted_condition(scatter.centre, scatter.target_variances)) return std::nullopt;

  Moments moments{scatter.centre, width, cholesky.factor(), scatter.target_variances};
  for (Index i = 0; i < cholesky.rank(); ++i) {
    for (Index k = 0; k < moments.targets().cols; ++k) {
      moments.unexplained[k] -= square(moments.targets()(i, k));
    }
  }
  for (double& value : moments.unexplained) value = std::max(value, 0.0);

  const double trusted =
      trusted_condition(scatter.centre, scatter.target_variances, moments.unexplained,
                        width - std::ranges::count(lengths, 0.0));
  Indices doubtful = closely_fitted(cholesky, variances, moments.unexplained, trusted / condition);
  for (const Index feature : cholesky.dependents()) doubtful.push_back(feature);
  if (doubtful.empty()) return moments;

  const Matrix combinations = cholesky.residual_combinations(doubtful);
  const Matrix products = residual_products(source, doubtful, combinations);
  const Vector removed = cholesky.refine(doubtful, products);
  for (Index v = 0; v < products.rows(); ++v) {
    const double left = std::max(products(v, width) - removed[v], 0.0);
    if (doubtful[v] >= width) {
      moments.unexplained[doubtful[v] - width] = left;
      continue;
    }
    double noise = 0;
    for (Index j = 0; j < width; ++j) noise += square(combinations(v, j) * source.noise[j]);
    if (left > noise && cholesky.rank() < source.most_rank()) return std::nullopt;
  }
  moments.factor = cholesky.factor();
  return moments;
}

// Rotates the targets along with the features and keeps the first `rank` rows. Feature j of the
// result is column position[j] of R.
void keep_leading_rows(Moments& moments, const Reflectors& q, const Indices& position, Index rank) {
  Matrix targets = transposed(moments.targets());
  q.apply(Form::kTransposed, targets);
  moments.factor = Matrix::unset(rank, moments.factor.cols());
  for (Index j = 0; j < moments.width; ++j) {
    for (Index i = 0; i < rank; ++i) moments.factor(i, j) = q.r(i, position[j]);
  }
  for (Index k = 0; k < targets.rows(); ++k) {
    for (Index i = 0; i < rank; ++i) moments.factor(i, moments.width + k) = targets(k, i);
    const Span dropped = targets.row(k).subspan(rank);
    moments.unexplained[k] += dot(dropped, dropped);
  }
}

// In this order QR errs little beside each row's own size, however unequal their weights.
void put_longest_rows_first(Moments& moments) {
  const ConstView features = moments.features();
  Vector units(features.cols);
  add_column_squares(units, features);
  for (double& unit : units) unit = unit > 0 ? 1 / std::sqrt(unit) : 0;
  Vector keys(features.rows);
  for (Index i = 0; i < features.rows; ++i) {
    for (Index j = 0; j < features.cols; ++j) keys[i] -= square(features(i, j) * units[j]);
  }
  moments.factor = reordered(moments.factor, ascending_order(keys));
}

// Drops the directions in which the features vary by no more than their rounding.
void reveal_rank(Moments& moments, const Source& source) {
  put_longest_rows_first(moments);
  Matrix columns = transposed(moments.features());
  for (Index j = 0; j < moments.width; ++j) {
    const bool constant = norm(columns.row(j)) <= source.noise[j];
    scale(columns.row(j), constant ? 0 : 1 / source.noise[j]);
  }
  Indices order;
  const Reflectors q = Reflectors::pivoted_qr(std::move(columns), order);
  const double threshold = std::sqrt(static_cast<double>(moments.width));
  Index rank = 0;
  while (rank < std::min(q.size(), source.most_rank()) && std::abs(q.r(rank, rank)) > threshold) {
    ++rank;
  }
  Indices position(moments.width);
  for (Index i = 0; i < moments.width; ++i) position[order[i]] = i;
  keep_leading_rows(moments, q, position, rank);
  scale_columns(moments.factor.cols_in({0, moments.width}), source.noise);
}

Moments from_rows(const Source& source) {
  const Rows& rows = *source.rows;
  Moments moments =
      factor_by_qr(rows.count(), rows.width, rows.targets.cols,
                   [&](Range some, View out) { load_weighted(rows, some, *source.centre, out); });
  moments.centre = source.scatter->centre;
  reveal_rank(moments, source);
  return moments;
}

Moments condense(const Source& source) {
  std::optional<Moments> moments = from_products(source);
  return moments ? std::move(*moments) : from_rows(source);
}

}  // namespace

void triangularise(Moments& moments) {
  if (moments.factor.rows() <= moments.width) return;
  Indices position(moments.width);
  std::iota(position.begin(), position.end(), 0);
  keep_leading_rows(moments, Reflectors::qr(transposed(moments.features())), position,
                    moments.width);
}

Moments factor_by_qr(Index count, Index width, Index targets,
                     const std::function<void(Range, View)>& load) {
  const Index block_rows = std::clamp<Index>(4 * width, 512, std::max<Index>(width, 4096));
  const auto compute = [&](Range piece) {
    Moments moments{Centre(), width, Matrix(0, width + targets), Vector(targets)};
    for_each_block(piece, block_rows, [&](Range range) {
      Matrix taller = Matrix::unset(moments.factor.rows() + range.size(), width + targets);
      copy(moments.factor, taller);
      load(range, taller.rows_in({moments.factor.rows(), taller.rows()}));
      moments.factor = std::move(taller);
      put_longest_rows_first(moments);
      triangularise(moments);
    });
    return moments;
  };
  const double flops =
      static_cast<double>(count * (width + targets)) * static_cast<double>(6 * width + 100);
  const Index pieces = piece_count(flops, std::min<Index>(count / (2 * block_rows), 32));
  return parallel_fold(
      pieces, flops, [&](Index i) { return compute(Range{0, count}.piece(i, pieces)); },
      [](Moments& total, const Moments& part) {
        total.factor = stacked(total.factor, part.factor);
        add_scaled(total.unexplained, 1, part.unexplained);
        put_longest_rows_first(total);
        triangularise(total);
      });
}

Scatter Moments::scatter() const {
  Scatter result = scatter_of(factor, width, centre);
  add_scaled(result.target_variances, 1, unexplained);
  return result;
}

Moments condense(const Rows& rows, const Scatter& scatter) {
  return condense(Source{&rows, &scatter.centre, &scatter, rounding_noise(scatter, rows.noise)});
}

// The factors and the parts' distances from the joint mean stand in for the rows.
Moments condense(std::span<const Moments* const> parts, const Scatter& scatter, Span noise) {
  const Centre& joint = scatter.centre;
  Index height = 0;
  for (const Moments* part : parts) height += part->factor.rows() + 1;
  Matrix stack = Matrix::unset(height, joint.columns());
  Vector unexplained(scatter.target_variances.size());
  Index top = 0;
  for (const Moments* part : parts) {
    const View own = stack.rows_in({top, top + part->factor.rows() + 1});
    copy(part->factor, own);
    for (Index j = 0; j < own.cols; ++j) own(own.rows - 1, j) = part->centre.beyond(joint, j);
    const double share = part->centre.weight / joint.weight;
    for (Index i = 0; i < own.rows; ++i) scale(own.row(i), std::sqrt(share));
    add_scaled(unexplained, share, part->unexplained);
    top += own.rows;
  }

  Scatter of_stack = scatter;
  std::ranges::fill(of_stack.target_variances, 0);
  add_column_squares(of_stack.target_variances, stack.cols_in({scatter.width, stack.cols()}));
  Centre nothing(joint.columns());
  nothing.weight = 1;
  const Rows rows =
      Rows::of(stack.cols_in({0, scatter.width}), stack.cols_in({scatter.width, stack.cols()}));
  Moments moments = condense(Source{&rows, &nothing, &of_stack, rounding_noise(scatter, noise)});
  add_scaled(moments.unexplained, 1, unexplained);
  return moments;
}

Moments summarise(const Rows& rows, const Scatter* scatter) {
  if (rows.count() > 2 * rows.width) {
    return scatter != nullptr ? condense(rows, *scatter) : condense(rows, scatter_of(rows));
  }
  const Range all{0, rows.count()};
  SelfCentredBlocks blocks(rows, all.size(), rows.total_weight(all));
  Matrix factor(blocks.load(all));
  Moments moments{blocks.centre(), rows.width, std::move(factor), Vector(rows.targets.cols)};
  require_below(moments.centre.shift, kLargestValue);
  for (Index i = 0; i < all.size(); ++i) require_below(moments.factor.row(i), 2 * kLargestValue);
  return moments;
}

}  // namespace ridgeleap
