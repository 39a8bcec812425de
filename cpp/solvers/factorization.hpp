// The training data, factored: the interface that every solver implements. factorize.hpp chooses.
#pragma once

#include "base/lazy.hpp"
#include "spectral/model.hpp"

namespace ridgeleap {

struct FactorOptions {
  Intercept intercept = Intercept::kFree;
  // The loop runs on the features less their mean, so the model's mean is exactly zero.
  bool centred = false;
  bool needs_spectrum = false;  // every eigenvector will be asked for
  // For features that the core has computed: a vector that was taken from every row, and each
  // feature's absolute rounding error. Either may be empty.
  Vector origin{}, noise{};
  // Where the features' reduction may be found or left for other targets. May be null.
  std::shared_ptr<const Lazy<Reduction>> reduction{};
};

// What a model will be asked. A solver does no more work than that needs.
struct ModelRequest {
  Range targets;
  ConstView start{};  // as a Start, with a row for each of those targets or none
  // The settings at the edges of the grid: an approximation that holds for these holds for all.
  // With none, the model must serve every setting.
  std::vector<Setting> extremes{};
  // Hints of cost: how many penalties need eigenvectors, and how many settings will be scored for
  // each target. No candidates means that the model is for reuse.
  double penalties = 0, candidates = 0;
  bool per_target = false;  // each target's own loss is wanted, so the targets cannot be pooled
  Index known_size = 0;     // of a model of all the targets that the caller already has

  // A run's implicit l2 may be costly to find, so one that an earlier run outdoes is passed over.
  double min_effective_l2() const {
    double least = extremes.empty() ? 0 : kInfinity;
    const Setting* last = nullptr;
    for (const Setting& own : extremes) {
      if (last != nullptr && last->filter == own.filter && last->l2 <= own.l2 &&
          last->rate >= own.rate && last->steps >= own.steps)
        continue;
      last = &own;
      least = std::min(least, own.effective_l2());
    }
    return least;
  }
  bool starts_with_weights() const {
    for (Index k = 0; k < start.rows; ++k) {
      if (std::ranges::any_of(start.row(k).subspan(1), [](double w) { return w != 0; }))
        return true;
    }
    return false;
  }
};

// The covariance's spectrum in outline, from which the tuner lays out its grids. No answer is
// computed from it, so a digit is accuracy enough.
struct SpectrumSketch {
  Vector variances;  // the non-zero eigenvalues, ascending, or values at the scales where they lie
  // The variance of each target (rows) that each direction explains. No rows if that is not known.
  Matrix explained;
  double squared_mean = 0;
  // Settings with a lower effective l2 need a slower factorisation. Zero if none does.
  double cheap_l2 = 0;
  bool may_lack_directions = false;  // if asked for whole; a slower factorisation shows them
};

// The loop runs on (x − mean)/scale.
struct Standardization {
  Vector mean, scale;
};

// May be shared between threads, and its answers do not depend on what was asked before.
class Factorization {
 public:
  Factorization() = default;
  Factorization(const Factorization&) = delete;
  Factorization& operator=(const Factorization&) = delete;
  Factorization(Factorization&&) = delete;
  Factorization& operator=(Factorization&&) = delete;
  virtual ~Factorization() = default;

  virtual Index n_features() const = 0;
  virtual Index n_targets() const = 0;
  // Null unless the loop runs on standardised features.
  virtual const Standardization* standardization() const { return nullptr; }

  // With `whole`, it also finds the directions that rounding hides from the cheapest factorisation.
  virtual SpectrumSketch sketch(bool whole) const = 0;
  // μ_max(M(l2)).
  virtual double largest_eigenvalue(double l2) const = 0;

  // Whether it can meet the request at all. One that cannot stands behind `with_fallback`.
  virtual bool serves(const ModelRequest& /*request*/) const { return true; }

  // Makes now any slower factorisation that the request needs, which `reduce` would make later.
  virtual void prepare(const ModelRequest& /*request*/) const {}

  // How many of the request's targets are best put in one model. A subspace that is grown from the
  // targets costs their number squared, so its solver takes a few at a time.
  virtual Index targets_per_model(const ModelRequest& request) const {
    return request.targets.size();
  }
  // A model of the request's targets. `previous` is null, or came from the same targets and start.
  // It is itself the result if it meets this request too.
  virtual ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const = 0;
};

using FactorizationPointer = std::shared_ptr<const Factorization>;

}  // namespace ridgeleap
