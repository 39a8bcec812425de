#include "spectral/model.hpp"

#include <ranges>

#include "data/centred_rows.hpp"

namespace ridgeleap {

SpectralModel SpectralModel::select(const Indices& chosen) const {
  return {intercept,
          variances,
          mean,
          reordered(covariances, chosen),
          reordered(target_means, chosen),
          reordered(target_variances, chosen)};
}

Basis Basis::of(const std::shared_ptr<const Matrix>& vectors,
                std::shared_ptr<const SplitMean> centre) {
  return {.lift = [vectors](ConstView coordinates) { return product(coordinates, *vectors); },
          .project = [vectors](
                         const Rows& rows,
                         const SplitMean& from) { return CentredRows(rows, from).times(*vectors); },
          .centre = std::move(centre)};
}

RowSet to_working_features(const FeatureMaps& maps, RowSet rows) {
  for (const auto& map : maps) rows = map->apply(rows);
  return rows;
}

Matrix Basis::to_user_weights(ConstView coordinates) const {
  Matrix weights = lift(coordinates);
  for (const auto& map : std::views::reverse(maps)) weights = map->pull_back(weights);
  return weights;
}

Matrix start_parameters(const SpectralModel& model, ConstView start, ConstView coordinates) {
  Matrix parameters(start.rows, parameter_count(model));
  copy(coordinates, parameters.cols_in(coordinates_of(model)));
  for (Index k = 0; k < start.rows; ++k) {
    parameters(k, 0) = start(k, 0);
    parameters.row(k).back() = start(k, 0) + dot(model.mean, coordinates.row(k));
  }
  return parameters;
}

Vector ridge_residual_variances(const Tridiagonal& covariance, ConstView covariances,
                                Vector target_variances, double l2) {
  Matrix weights(covariances);
  covariance.solve(l2, 1, weights);
  for (Index k = 0; k < weights.rows(); ++k) {
    const Span w = weights.row(k);
    target_variances[k] -= dot(w, covariances.row(k)) + square(std::sqrt(l2) * norm(w));
  }
  return target_variances;
}

// M is a block-diagonal matrix B plus zzᵀ, so its top eigenvalue is the largest root of the secular
// equation h(μ) = zᵀ(μ − B)⁻¹z = 1. Beyond B's eigenvalues h falls and 1/h is concave, so Newton's
// method on 1/h = 1 climbs to the root from a lower bound without overshooting. Each step is one
// tridiagonal solve. The unknown is μ − l2, which keeps its digits under a huge penalty.
double largest_eigenvalue(const Tridiagonal& covariance, double largest_variance, Span mean,
                          Intercept intercept, double l2) {
  const double own = intercept == Intercept::kNone ? 0 : 1;
  const double own_pole = intercept == Intercept::kPenalised ? l2 : 0;
  const double lowest = std::max(dot(mean, mean) + own + own_pole, largest_variance + l2);
  if (lowest == 0) return 0;
  double above_l2 = std::max(lowest - l2, largest_variance) + 8 * kEpsilon * lowest;
  Matrix solved = Matrix::unset(1, covariance.size());
  const bool diagonal = covariance.is_diagonal();
  for (int iteration = 0; iteration < 200; ++iteration) {
    copy(as_row(mean), solved);
    if (diagonal) {
      for (Index j = 0; j < solved.cols(); ++j) solved(0, j) /= above_l2 - covariance.diagonal[j];
    } else {
      covariance.solve(above_l2, -1, solved);
    }
    const double tail = own / (above_l2 + (l2 - own_pole));
    const double h = dot(mean, solved.row(0)) + tail;
    if (h <= 1) return iteration == 0 ? lowest : above_l2 + l2;
    const double step = h * (h - 1) / (dot(solved.row(0), solved.row(0)) + square(tail));
    above_l2 += std::max(step, kEpsilon * (above_l2 + l2));
  }
  throw std::runtime_error("the largest eigenvalue did not converge");
}

}  // namespace ridgeleap
