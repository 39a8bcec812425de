// The one pass over the rows: weighted means and covariances.
#pragma once

#include "core/centre.hpp"

namespace ridgeleap {

struct Scatter {
  Centre centre;
  Index width = 0;
  Matrix storage;
  Vector target_variances;

  Scatter() = default;
  Scatter(Index features, Index targets);

  // Each feature's covariance with every column; only the upper triangle is meaningful.
  ConstView covariances() const {
    return storage.rows_in({0, width}).cols_in({0, centre.columns()});
  }
  Vector variances() const;

  // Adds a padded block's products to the features' covariances.
  void add_products(View block, Matrix& work, Upcoming upcoming = {});
  void merge(const Scatter& other);
};

Scatter scatter_of(const Rows& rows);

// The scatter whose covariances are factorᵀ·factor.
Scatter scatter_of(ConstView factor, Index width, Centre centre);

// The rounding error in each feature: a combination of features that is no larger counts as zero.
Vector rounding_noise(const Scatter& scatter, Span inherited);

}  // namespace ridgeleap
