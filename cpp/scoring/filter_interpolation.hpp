// Rational interpolation of the filter factors: a few eigenvalues that stand in for a spectrum.
//
// A function that is bounded on a disc is fixed, on an interval inside it, by its values at
// O(log(1/tolerance)·log(condition)) nodes, which are Zolotarev's. The nodes and the cardinal
// functions depend only on the disc, so they serve every rate and step count of a grid.
#pragma once

#include <optional>

#include "filters/filter.hpp"

namespace ridgeleap {

// φ(mode j) ≈ Σᵢ cardinal(i, j)·φ(eigenvalues[i]).
struct FilterNodes {
  Vector eigenvalues;  // ascending
  Matrix cardinal;
};

// For ascending eigenvalues and any φ with |1 − φ| ≤ exp(1) on the disc, to an absolute
// `tolerance`; or nothing where the nodes would not be far fewer.
std::optional<FilterNodes> filter_nodes(Span eigenvalues, Disc bounded, double tolerance);

}  // namespace ridgeleap
