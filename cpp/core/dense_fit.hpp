// The route for data whose covariance fits in memory.
#pragma once

#include <mutex>

#include "core/model.hpp"
#include "core/moments.hpp"
#include "core/zolotarev.hpp"

namespace ridgeleap {

// Stops at the covariance's tridiagonal form where that is accurate within the reach.
class DenseFit final : public Fit {
 public:
  // `moments` is called only if the scatter is not enough.
  DenseFit(const Scatter& scatter, const std::function<Moments()>& moments,
           const FitOptions& options);

  const Centre& centre() const override { return centre_; }
  Index width() const override { return covariance_.size(); }
  Scales scales() const override { return scales_; }
  double largest_eigenvalue(double l2) const override;
  std::shared_ptr<const Subspace> subspace(const Demand& demand, const Start& start,
                                           std::shared_ptr<const Subspace> previous) const override;

 private:
  // Orthonormal vectors of features, and the model in them.
  struct Diagonalised {
    std::shared_ptr<const Model> model;
    std::shared_ptr<const Matrix> vectors;
  };

  bool is_accurate(Index varying, double least_variance, double blur) const;
  void work_in_eigenvectors();
  std::shared_ptr<const Model> model_of(Vector variances, ConstView seeds) const;
  Diagonalised in_features(Eigen eigen, Index nulls = 0) const;
  Diagonalised compressed(const Enclosure& disc, ConstView seeds) const;
  Diagonalised complete() const;
  Matrix seeds_with(const Start& start) const;

  Intercept intercept_;
  Centre centre_;
  Vector target_variances_;
  Scales scales_{};
  Index nulls_ = 0;                     // leading directions known to have no variance
  double least_variance_ = 0;           // of the others
  double trusted_ = kTrustedCondition;  // for compressing, which rounds as cross-products do

  // The covariance, then the mean and the targets' covariances, in a working basis. That is q_,
  // or eigenvectors_ for narrow or ill-conditioned data.
  Tridiagonal covariance_;
  Matrix seeds_;
  Rotation q_;
  std::shared_ptr<const Matrix> eigenvectors_;

  mutable std::mutex mutex_;
  mutable Diagonalised complete_;
};

}  // namespace ridgeleap
