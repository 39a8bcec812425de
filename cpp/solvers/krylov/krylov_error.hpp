// The two errors of a Krylov model: that the space is too small, and that rounding shows.
#pragma once

#include <cstdint>

#include "linalg/ritz.hpp"
#include "spectral/model.hpp"

namespace ridgeleap {

// Ã is the centred X less its large directions (deflation.hpp).
// Lanczos runs on G = ÃᵀÃ or on G = ÃÃᵀ, whichever has the shorter vectors.
enum class GramOf : std::uint8_t { kFeatures, kSamples };

// An estimate of the relative error in f(G)·s, the worst over the start vectors s. Here
// f(θ) = φ(θ + l2)/(θ + l2) is what the loop multiplies a covariance by to give a weight. `top` is
// M's largest eigenvalue. The estimate runs some ten times high. It is 0 for a loop that
// overflows, since a larger space would not help.
double truncation_error(const RitzPairs& ritz, GramOf gram_of, const Setting& setting, double top);

// Whether the least eigenvalues, with this effective l2 added, are clear of G's rounding.
// `least_variance` is the least non-zero variance of a column.
bool is_resolved(const RitzPairs& ritz, double effective_l2, double least_variance);

}  // namespace ridgeleap
