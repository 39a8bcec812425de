// Polyak's heavy ball and Nesterov's momentum, at a constant rate η and from rest:
//
//     g = ∇J(θ),        v ← β·v + g,        θ ← θ − η·(g + β·v if Nesterov's, else v).
//
// Along an eigenvector, with x = 2ημ, a step multiplies the error and η·v by I + E, where
//
//     E = [[−x, −β], [x, β − 1]],   or for Nesterov's   [[−(1 + β)·x, −β²], [x, β − 1]].
//
// T steps cost O(log T) by repeated squaring, done as E ← 2E + E² so that a tiny x is never added
// to 1. Unlike a formula in the two characteristic roots, that has no special case where they meet.
//
// r is bounded only on a thin ellipse about the spectrum, and oscillates in T, so this filter
// declares nothing for the shortcuts.
#pragma once

#include "filters/filter.hpp"

namespace ridgeleap {

class Momentum final : public SpectralFilter {
 public:
  explicit Momentum(MomentumRule rule) : rule_(rule) {}

  void factors(Span eigenvalues, double rate, Span steps, View residual,
               View filter) const override;
  double flops(Span steps) const override;
  double stability_bound() const override;
  double training_time(double rate, double steps) const override;

 private:
  MomentumRule rule_;
};

}  // namespace ridgeleap
