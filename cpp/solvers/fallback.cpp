#include "solvers/fallback.hpp"

#include "base/lazy.hpp"
#include "base/trace.hpp"

namespace ridgeleap {

namespace {

// The solver state of a model that the slower factorisation made.
struct FromSlower {
  ModelPointer model;
};

class WithFallback final : public Factorization {
 public:
  WithFallback(FactorizationPointer fast, std::function<FactorizationPointer()> make_slower)
      : fast_(std::move(fast)), make_slower_(std::move(make_slower)) {}

  Index n_features() const override { return fast_->n_features(); }
  Index n_targets() const override { return fast_->n_targets(); }
  double largest_eigenvalue(double l2) const override { return fast_->largest_eigenvalue(l2); }

  SpectrumSketch sketch(bool whole) const override {
    SpectrumSketch outline = fast_->sketch(whole);
    if (!outline.may_lack_directions) return outline;
    SpectrumSketch found = slower().sketch(whole);
    found.cheap_l2 = outline.cheap_l2;
    return found;
  }

  void prepare(const ModelRequest& request) const override { serving(request).prepare(request); }
  Index targets_per_model(const ModelRequest& request) const override {
    return serving(request).targets_per_model(request);
  }

  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    const auto* known = previous ? std::any_cast<FromSlower>(&previous->solver_state) : nullptr;
    if (known != nullptr) {
      const ModelPointer found = slower().reduce(request, known->model);
      return found == known->model ? previous : marked(found);
    }
    try {
      if (fast_->serves(request)) return fast_->reduce(request, previous);
    } catch (const KrylovLimit&) {
      note_that_ran("krylov: fallback");
    }
    return marked(slower().reduce(request, nullptr));
  }

 private:
  const Factorization& slower() const { return *slower_.get(make_slower_); }
  const Factorization& serving(const ModelRequest& request) const {
    return fast_->serves(request) ? *fast_ : slower();
  }

  static ModelPointer marked(const ModelPointer& found) {
    return std::make_shared<const ReducedModel>(
        ReducedModel{found->model, found->basis, found->start, FromSlower{found}});
  }

  FactorizationPointer fast_;
  std::function<FactorizationPointer()> make_slower_;
  Lazy<FactorizationPointer> slower_;
};

}  // namespace

FactorizationPointer with_fallback(FactorizationPointer fast,
                                   std::function<FactorizationPointer()> make_slower) {
  return std::make_shared<const WithFallback>(std::move(fast), std::move(make_slower));
}

}  // namespace ridgeleap
