// The parts of a SpectrumSketch, none of which takes an SVD. Cross-products show the eigenvalues
// above a `floor` that their rounding sets, and the factor shows the scales of those below it.
#pragma once

#include "solvers/direct/reduced_covariance.hpp"

namespace ridgeleap {

// The directions above the floor, for products that err by a few ε·`norm` and inputs that err by
// `noise` in a row's length.
SpectrumSketch sketch_of(const ReducedCovariance& covariance, double norm, double noise);

// Puts in front as many directions as the rank of `summary` says are missing.
void add_small_directions(SpectrumSketch& sketch, const CovarianceFactor& summary, Span noise);

}  // namespace ridgeleap
