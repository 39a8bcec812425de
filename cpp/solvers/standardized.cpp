#include "solvers/standardized.hpp"

namespace ridgeleap {

namespace {

// x ↦ x/scale.
class ColumnScaling final : public FeatureMap {
 public:
  ColumnScaling(const SplitMean& centre, Span variances, Index n_features, Intercept intercept)
      : found_{intercept == Intercept::kNone ? Vector(n_features) : centre.means({0, n_features}),
               Vector(n_features)},
        factors_(n_features) {
    require_resolved(centre, variances, {0, n_features});
    for (Index j = 0; j < n_features; ++j) {
      const double deviation = std::sqrt(variances[j]);
      found_.scale[j] = deviation > centre.rounding(j, variances[j]) ? deviation : 1;
      factors_[j] = 1 / found_.scale[j];
    }
  }

  const Standardization& standardization() const { return found_; }

  Rows of(const Rows& rows) const { return with_scaled_features(rows, factors_); }

  Covariance of(Covariance covariance) const {
    scale_mean(covariance.centre);
    const Range features{0, covariance.n_features};
    scale_columns(covariance.storage.rows_in(features).cols_in(features), factors_);
    for (Index j = 0; j < features.end; ++j) scale(covariance.storage.row(j), factors_[j]);
    return covariance;
  }

  CovarianceFactor of(CovarianceFactor summary) const {
    scale_mean(summary.centre);
    scale_columns(summary.factor.cols_in({0, summary.n_features}), factors_);
    return summary;
  }

  RowSet apply(const RowSet& set) const override {
    RowSet scaled;
    if (set.rows) scaled.rows = of(*set.rows);
    if (set.summary) scaled.summary = std::make_shared<const CovarianceFactor>(of(*set.summary));
    return scaled;
  }

  Matrix pull_back(ConstView weights) const override {
    Matrix result(weights);
    scale_columns(result, factors_);
    return result;
  }

  // The start of the standardised loop that makes the same predictions.
  Start push_forward(ConstView start) const {
    Start result(start);
    for (Index k = 0; k < start.rows; ++k)
      result(k, 0) += dot(found_.mean, start.row(k).subspan(1));
    if (start.rows > 0) scale_columns(result.cols_in({1, start.cols}), found_.scale);
    return result;
  }

 private:
  // The product's rounding goes into the remainder, so that timestamps keep their digits.
  void scale_mean(SplitMean& mean) const {
    for (Index j = 0; j < std::ssize(factors_); ++j) {
      const double factor = factors_[j];
      const double shift = mean.shift[j] * factor;
      mean.remainder[j] = mean.remainder[j] * factor + std::fma(mean.shift[j], factor, -shift);
      mean.shift[j] = shift;
    }
  }

  Standardization found_;
  Vector factors_;  // 1/scale
};

class StandardizedFactorization final : public Factorization {
 public:
  StandardizedFactorization(std::shared_ptr<const ColumnScaling> scaling,
                            FactorizationPointer scaled)
      : scaling_(std::move(scaling)), scaled_(std::move(scaled)) {}

  Index n_features() const override { return scaled_->n_features(); }
  Index n_targets() const override { return scaled_->n_targets(); }
  const Standardization* standardization() const override { return &scaling_->standardization(); }
  SpectrumSketch sketch(bool whole) const override { return scaled_->sketch(whole); }
  double largest_eigenvalue(double l2) const override { return scaled_->largest_eigenvalue(l2); }
  void prepare(const ModelRequest& request) const override { scaled_->prepare(request); }
  Index targets_per_model(const ModelRequest& request) const override {
    return scaled_->targets_per_model(request);
  }

  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    const Start start = scaling_->push_forward(request.start);
    ModelRequest own = request;
    own.start = start;
    const auto known = previous ? std::any_cast<ModelPointer>(previous->solver_state) : nullptr;
    const ModelPointer found = scaled_->reduce(own, known);
    if (found == known) return previous;
    ReducedModel result{found->model, found->basis, found->start, found};
    result.basis.maps.insert(result.basis.maps.begin(), scaling_);
    result.basis.offset = scaling_->standardization().mean;
    return std::make_shared<const ReducedModel>(std::move(result));
  }

 private:
  std::shared_ptr<const ColumnScaling> scaling_;
  FactorizationPointer scaled_;
};

}  // namespace

FactorizationPointer standardized(const CovarianceSource& source, FactorOptions options,
                                  const SolverFor<CovarianceSource>& solve) {
  const Covariance& covariance = source.covariance;
  const auto scaling = std::make_shared<const ColumnScaling>(
      covariance.centre, covariance.variances(), covariance.n_features, options.intercept);
  options.centred = options.intercept != Intercept::kNone;
  const CovarianceSource scaled{
      scaling->of(covariance), [scaling, factor = source.factor] { return scaling->of(factor()); }};
  return std::make_shared<const StandardizedFactorization>(scaling, solve(scaled, options));
}

FactorizationPointer standardized(const Rows& rows, FactorOptions options,
                                  const SolverFor<Rows>& solve) {
  const ColumnStats stats = column_stats(rows);
  const auto scaling = std::make_shared<const ColumnScaling>(stats.centre, stats.variances,
                                                             rows.n_features, options.intercept);
  options.centred = options.intercept != Intercept::kNone;
  return std::make_shared<const StandardizedFactorization>(scaling,
                                                           solve(scaling->of(rows), options));
}

}  // namespace ridgeleap
