// Rational approximation, on an interval, of every function that is bounded on a disc around it.
//
// Map the disc onto the right half-plane, and the interval with it onto [a, b]. Interpolating at
// nodes uₖ, with poles at −uₖ, errs by about the function's bound times |Π (u − uₖ)/(u + uₖ)|. The
// nodes that make this least on [a, b] solve Zolotarev's third problem (1877):
//
//     uₖ = b·dn((k + ½)·K/n),        max |Π| ≤ 2·exp(−π·n·K′/K),
//
// Here dn is Jacobi's elliptic function, and K and K′ are the complete elliptic integrals, for the
// complementary modulus a/b. So the number of nodes n grows only as log(b/a)·log(1/error).
#pragma once

#include "base/matrix.hpp"

namespace ridgeleap {

// A disc on the real axis, given by its diameter, and the interval inside it.
struct SpectralDisc {
  double left, smallest, largest, right;

  // The map of the disc onto the right half-plane, and back.
  double to_half_plane(double s) const { return (s - left) / (right - s); }
  double from_half_plane(double u) const { return (left + u * right) / (1 + u); }

  // Enough nodes to make the product above at most `tolerance`.
  Index node_count(double tolerance) const;
  // Ascending, and in the half-plane.
  Vector nodes(Index count) const;
};

}  // namespace ridgeleap
