// Quadrature for Cauchy's integral round an interval of eigenvalues.
#pragma once

#include "filters/filter.hpp"

namespace ridgeleap {

// (1/2πi)·∮ g(z) dz ≈ Re Σ weights[q]·g(nodes[q]), for a g that is real on the real axis. Each node
// stands for its conjugate too.
struct Contour {
  std::vector<Complex> nodes, weights;
};

// For any g that is analytic in `disc` but for simple poles in [0, largest]. The error is about one
// rounding of g's size at the disc's rim, and the nodes grow in number with the logarithm of the
// interval's length over its distance from the rim. The disc must have zero inside it.
Contour contour_around(double largest, Disc disc);

}  // namespace ridgeleap
