// The spectral model, which every solver produces and every answer comes from.
//
// The loop minimises θᵀMθ − 2cᵀθ over weights and an intercept. Take an orthonormal basis of
// features in which their covariance is diagonal. With the weights as coordinates in that basis,
//
//     M(λ) = diag(variances + λ, 0) + zzᵀ,   z = (mean, 1),   c = (covariances, 0) + ȳ·z.
//
// The level of a fit is its prediction at the mean row: mean·w + intercept. It is carried beside
// the intercept, since for data far from zero either one would cancel if computed from the other.
#pragma once

#include <any>
#include <cstdint>
#include <functional>

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "data/row_set.hpp"
#include "filters/filter.hpp"
#include "linalg/tridiagonal.hpp"

namespace ridgeleap {

enum class Intercept : std::uint8_t { kFree, kPenalised, kNone };

struct SpectralModel {
  Intercept intercept = Intercept::kFree;
  Vector variances;    // ascending and never negative
  Vector mean;         // of the features
  Matrix covariances;  // one row per target; 0 where the variance is
  Vector target_means, target_variances;

  Index size() const { return std::ssize(variances); }
  Index targets() const { return std::ssize(target_means); }
  // The model of some of the targets.
  SpectralModel select(const Indices& chosen) const;
};

// Parameters, one set to a row, laid out as intercept, coordinates, level.
inline Index parameter_count(const SpectralModel& model) { return model.size() + 2; }
inline Range coordinates_of(const SpectralModel& model) { return {1, model.size() + 1}; }
inline Range predictors_of(const SpectralModel& model) { return {1, model.size() + 2}; }

// A linear change of features that a solver made before factoring, x ↦ Fx.
class FeatureMap {
 public:
  FeatureMap() = default;
  FeatureMap(const FeatureMap&) = default;
  FeatureMap& operator=(const FeatureMap&) = default;
  FeatureMap(FeatureMap&&) = default;
  FeatureMap& operator=(FeatureMap&&) = default;
  virtual ~FeatureMap() = default;

  // The same rows in the new features, up to a shift that is the same for all rows.
  virtual RowSet apply(const RowSet& rows) const = 0;
  // Fᵀw for each row w: weights on the old features that predict as w does on the new.
  virtual Matrix pull_back(ConstView weights) const = 0;
};

using FeatureMaps = std::vector<std::shared_ptr<const FeatureMap>>;

// Applies each map in turn.
RowSet to_working_features(const FeatureMaps& maps, RowSet rows);

// The way between a model's coordinates and the user's features:
//
//     user's features ── maps ──► working features ── project ──► coordinates
//
// For large data the basis is never formed, and is known only by what it does.
struct Basis {
  // From rows of coordinates to rows of weights on the working features.
  std::function<Matrix(ConstView coordinates)> lift;
  // The coordinates of rows of working features less a centre, one basis vector to a row.
  std::function<Matrix(const Rows& rows, const SplitMean& centre)> project;
  std::shared_ptr<const SplitMean> centre{};  // of the training rows, in working features
  bool implicit = false;                      // the working features are too many for a covariance
  FeatureMaps maps{};
  Vector offset{};  // the loop ran on the user's features less this; may be empty

  // For basis vectors that are at hand, one to a row.
  static Basis of(const std::shared_ptr<const Matrix>& vectors,
                  std::shared_ptr<const SplitMean> centre);

  // From rows of coordinates to rows of weights on the user's features.
  Matrix to_user_weights(ConstView coordinates) const;
};

// Where the loop starts: one row per target, holding the intercept and then the weights. No rows
// stand for zero.
using Start = Matrix;

// A model of the whole feature space, or of a subspace that holds the loop for some settings.
struct ReducedModel {
  std::shared_ptr<const SpectralModel> model;
  Basis basis{};
  Matrix start{};           // parameters, or no rows
  std::any solver_state{};  // what the solver that made it needs to extend it
};

using ModelPointer = std::shared_ptr<const ReducedModel>;

// Parameters for a start whose weights have the given coordinates.
Matrix start_parameters(const SpectralModel& model, ConstView start, ConstView coordinates);

// The variance that converged ridge regression leaves in each target: with w = (S + λ)⁻¹c, it is
// var(y) − wᵀc − λ‖w‖². `covariances` has a row c for each target.
Vector ridge_residual_variances(const Tridiagonal& covariance, ConstView covariances,
                                Vector target_variances, double l2);

// μ_max(M(l2)) from the covariance in tridiagonal form, its largest eigenvalue, and the mean.
double largest_eigenvalue(const Tridiagonal& covariance, double largest_variance, Span mean,
                          Intercept intercept, double l2);

}  // namespace ridgeleap
