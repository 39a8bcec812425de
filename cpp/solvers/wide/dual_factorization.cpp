#include "solvers/wide/dual_factorization.hpp"

#include "base/trace.hpp"
#include "solvers/direct/sketch.hpp"
#include "solvers/direct/trust.hpp"
#include "solvers/wide/dual_space.hpp"

namespace ridgeleap {

namespace {

// The targets' statistics, with the coordinates' mean at zero, and their covariances.
ReducedCovariance reduced_covariance(const DualSpace& space, const Rows& rows,
                                     Intercept intercept) {
  Rows targets = Rows::of(rows.targets);
  targets.weights = rows.weights;
  targets.subset = rows.subset;
  auto [centre, variances] = column_stats(targets);
  require_resolved(centre, variances, {0, targets.n_features});
  Matrix centred = Matrix::unset(rows.count(), targets.n_features);
  load_centred(targets, {0, rows.count()}, {0, targets.n_features}, centre, centred);
  for (Vector* part : {&centre.shift, &centre.remainder})
    part->insert(part->begin(), space.size(), 0);
  return {{intercept, std::make_shared<const SplitMean>(std::move(centre)), std::move(variances)},
          {space.covariance(), {}},
          stacked(as_row(space.mean()), space.covariances_with(transposed(centred))),
          1};
}

class DualFactorization final : public Factorization {
 public:
  DualFactorization(std::shared_ptr<const DualSpace> space, const Rows& rows, Intercept intercept,
                    double noise)
      : space_(std::move(space)),
        n_features_(rows.n_features),
        covariance_(reduced_covariance(*space_, rows, intercept)),
        noise_(noise),
        rounding_{space_->norm(),
                  space_->least_eigenvalue() > square(noise) ? space_->least_eigenvalue() : 0,
                  space_->size()} {}

  Index n_features() const override { return n_features_; }
  Index n_targets() const override { return covariance_.all_targets().size(); }
  double largest_eigenvalue(double l2) const override { return covariance_.largest_eigenvalue(l2); }

  SpectrumSketch sketch(bool whole) const override {
    SpectrumSketch sketch = sketch_of(covariance_, rounding_.norm, noise_);
    sketch.cheap_l2 = least_trusted_l2(covariance_, rounding_);
    const Index found = std::ssize(sketch.variances);
    sketch.may_lack_directions = whole && found < space_->size() - 1 && found < space_->most_rank();
    return sketch;
  }

  // A start's weights may lie outside the basis.
  bool serves(const ModelRequest& request) const override {
    return !request.starts_with_weights() &&
           is_trusted(covariance_, rounding_, request.min_effective_l2(), request.targets);
  }

  Index targets_per_model(const ModelRequest& request) const override {
    return covariance_.targets_per_model(request);
  }

  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    Start start(request.start.rows, 1 + space_->size());
    for (Index k = 0; k < start.rows(); ++k) start(k, 0) = request.start(k, 0);
    ModelRequest own = request;
    own.start = start;
    const ModelPointer found = covariance_.reduce(own, previous);
    if (found == previous) return previous;
    auto result = std::make_shared<ReducedModel>(*found);
    result->basis.maps = {space_};
    return result;
  }

 private:
  std::shared_ptr<const DualSpace> space_;
  Index n_features_;
  ReducedCovariance covariance_;
  double noise_;  // the rounding of the inputs, in a row's length
  ProductRounding rounding_;
};

}  // namespace

FactorizationPointer dual_factorization(std::shared_ptr<const SharedKernel> kernel,
                                        const Rows& rows, const FactorOptions& options) {
  const Indices all = kernel->places_of(rows).value_or(to_indices({0, rows.count()}));
  Indices places;
  std::ranges::copy_if(all, std::back_inserter(places),
                       [&](Index place) { return kernel->rows().weight(place) > 0; });
  if (places.size() < 2 || !kernel->has_spread(places)) return nullptr;
  // Leaving rows out needs their own exact coordinates, which the dual basis has for equal weights.
  const auto is_unequal = [&](Index place) {
    return kernel->rows().weight(place) != kernel->rows().weight(places[0]);
  };
  if (options.needs_spectrum && std::ranges::any_of(places, is_unequal)) return nullptr;
  std::ranges::sort(places);
  const Rows weighty = kernel->rows().select(places);
  const double noise = kernel->noise();
  const bool diagonal =
      options.needs_spectrum || wants_eigenvectors(weighty.count(), rows.targets.cols);
  return std::make_shared<const DualFactorization>(
      std::make_shared<const DualSpace>(std::move(kernel), std::move(places), diagonal,
                                        !options.centred),
      weighty, options.intercept, noise);
}

}  // namespace ridgeleap
