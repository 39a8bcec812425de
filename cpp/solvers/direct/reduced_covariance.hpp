// A covariance in a basis that makes it tridiagonal or diagonal, and the models that come from it:
// the complete one, or one that is compressed to a rational Krylov subspace.
#pragma once

#include "base/lazy.hpp"
#include "linalg/zolotarev.hpp"
#include "solvers/direct/diagonalise.hpp"
#include "solvers/factorization.hpp"

namespace ridgeleap {

// What a model needs that does not depend on the basis.
struct TrainingStatistics {
  Intercept intercept = Intercept::kFree;
  std::shared_ptr<const SplitMean> centre;
  Vector target_variances;
};

// A variance lost in rounding still has covariances far above it, so it must not count as zero.
void raise_to_rounding(std::span<double> ascending);

// Whether a covariance of this side is best diagonalised at once, as no subspace would pay.
bool wants_eigenvectors(Index size, Index targets);

class ReducedCovariance {
 public:
  // `vectors` holds the mean and then the targets' covariances, in features. The first `nulls`
  // columns of the reduction's Q have exactly no variance.
  ReducedCovariance(TrainingStatistics statistics, Reduction reduction, Matrix vectors,
                    Index nulls = 0);
  // `trusted` is the condition number up to which it may be compressed.
  ReducedCovariance(TrainingStatistics statistics, DiagonalCovariance diagonal, double trusted);

  TridiagonalCovariance products() const {
    return {&covariance_, q_.get(), vectors_.rows_in({0, 1}),
            vectors_.rows_in({1, vectors_.rows()})};
  }
  const TrainingStatistics& statistics() const { return statistics_; }
  Range all_targets() const { return {0, vectors_.rows() - 1}; }
  double least_variance() const { return least_variance_; }
  double largest_variance() const { return largest_variance_; }
  double largest_eigenvalue(double l2) const;
  // One for each target, and infinite for those not in `targets`.
  Vector ridge_residual_variances(double l2, Range targets) const;
  std::shared_ptr<const SpectralModel> complete_model() const { return complete().model; }

  // As Factorization's.
  Index targets_per_model(const ModelRequest& request) const;
  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const;
  static const ReducedCovariance* source_of(const ReducedModel& model);

 private:
  // A basis that makes the covariance diagonal, and the model in it.
  struct Diagonalised {
    std::shared_ptr<const SpectralModel> model;
    Basis basis;
  };

  Index size() const { return covariance_.size(); }
  Tridiagonal varying_part() const;
  Matrix vectors_for(Range targets) const;
  std::shared_ptr<const SpectralModel> model_of(Vector variances, ConstView vectors,
                                                Range targets) const;
  Diagonalised in_eigenvectors(Eigen eigen, ConstView null, Range targets) const;
  const Diagonalised& complete() const;
  bool has_mean() const;
  std::optional<SpectralDisc> compression_disc(const ModelRequest& request) const;
  Matrix start_block(const ModelRequest& request) const;
  Diagonalised compressed(const SpectralDisc& disc, ConstView block, Range targets) const;

  TrainingStatistics statistics_;
  // The covariance, then the mean and the targets' covariances, in the columns of q_.
  Tridiagonal covariance_;
  Matrix vectors_;
  std::shared_ptr<const Rotation> q_;

  Index nulls_ = 0;                                   // leading directions that have no variance
  double least_variance_ = 0, largest_variance_ = 0;  // of the others
  double trusted_ = kTrustedCondition;  // for compressing, which rounds as cross-products do
  Lazy<Diagonalised> complete_;
};

}  // namespace ridgeleap
