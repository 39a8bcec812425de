#include "solvers/direct/direct_factorization.hpp"

#include "base/trace.hpp"
#include "solvers/direct/diagonalise.hpp"
#include "solvers/direct/sketch.hpp"
#include "solvers/direct/trust.hpp"

namespace ridgeleap {

namespace {

class DirectFactorization final : public Factorization {
 public:
  DirectFactorization(const CovarianceSource& source, const FactorOptions& options)
      : factor_(source.factor), noise_(rounding_noise(source.covariance, options.noise)) {
    const Covariance& covariance = source.covariance;
    const Index size = covariance.n_features;
    // Computed features may be as small as they like: only the user's own are refused.
    require_resolved(covariance.centre, covariance.variances(),
                     {options.noise.empty() ? 0 : size, covariance.centre.columns()});
    statistics_ = {options.intercept, std::make_shared<const SplitMean>(covariance.centre),
                   covariance.target_variances};
    mean_ = options.centred ? Vector(size) : covariance.centre.means({0, size});
    if (!options.centred && !options.origin.empty()) add_scaled(mean_, 1, options.origin);

    const ConstView covariances = covariance.covariances();
    Matrix vectors =
        stacked(as_row(mean_), transposed(covariances.cols_in({size, covariances.cols})));
    Indices constants;
    for (Index j = 0; j < size; ++j) {
      if (covariances(j, j) > square(noise_[j])) continue;
      constants.push_back(j);
      if (std::abs(mean_[j]) <= noise_[j]) mean_[j] = vectors(0, j) = 0;
      for (Index k = 1; k < vectors.rows(); ++k) vectors(k, j) = 0;
    }
    rounding_.varying = size - std::ssize(constants);
    const auto reduce = [&] {
      Reduction found = tridiagonalise(covariances.cols_in({0, size}), constants);
      if (!wants_eigenvectors(size, vectors.rows() - 1)) return found;
      found = diagonalised(found);
      raise_to_rounding(found.tridiagonal.diagonal);
      return found;
    };
    Reduction reduction = options.reduction ? options.reduction->get(reduce) : reduce();
    cheap_.emplace(statistics_, std::move(reduction), std::move(vectors));
    rounding_.norm = cheap_->largest_variance();
    if (cheap_->least_variance() > square(std::ranges::max(noise_)))
      rounding_.resolved_variance = cheap_->least_variance();
  }

  Index n_features() const override { return std::ssize(mean_); }
  Index n_targets() const override { return std::ssize(statistics_.target_variances); }
  double largest_eigenvalue(double l2) const override { return cheap_->largest_eigenvalue(l2); }

  SpectrumSketch sketch(bool whole) const override {
    SpectrumSketch sketch = sketch_of(*cheap_, rounding_.norm, norm(noise_));
    if (whole &&
        std::ssize(sketch.variances) < std::min(rounding_.varying, statistics_.centre->count - 1))
      add_small_directions(sketch, factor_(), noise_);
    sketch.cheap_l2 = least_trusted_l2(*cheap_, rounding_);
    return sketch;
  }

  void prepare(const ModelRequest& request) const override { accurate_for(request); }

  Index targets_per_model(const ModelRequest& request) const override {
    return accurate_for(request).targets_per_model(request);
  }

  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    const ReducedCovariance* known = previous ? ReducedCovariance::source_of(*previous) : nullptr;
    const ReducedCovariance& source =
        known != nullptr && known != &*cheap_ ? *known : accurate_for(request);
    return source.reduce(request, known == &source ? previous : nullptr);
  }

 private:
  const ReducedCovariance& accurate_for(const ModelRequest& request) const {
    if (is_trusted(*cheap_, rounding_, request.min_effective_l2(), request.targets)) return *cheap_;
    return accurate_.get([&] {
      note_that_ran("direct: accurate eigenvectors");
      const CovarianceFactor summary = factor_();
      const double trusted = trusted_condition(*statistics_.centre, statistics_.target_variances,
                                               summary.residual_variances, rounding_.varying);
      return ReducedCovariance(
          statistics_,
          diagonalise(summary, cheap_->products(), mean_, noise_, statistics_.intercept, trusted),
          trusted);
    });
  }

  std::function<CovarianceFactor()> factor_;
  Vector noise_, mean_;
  TrainingStatistics statistics_;
  ProductRounding rounding_;
  std::optional<ReducedCovariance> cheap_;
  Lazy<ReducedCovariance> accurate_;
};

}  // namespace

FactorizationPointer direct_factorization(const CovarianceSource& source,
                                          const FactorOptions& options) {
  return std::make_shared<const DirectFactorization>(source, options);
}

}  // namespace ridgeleap
