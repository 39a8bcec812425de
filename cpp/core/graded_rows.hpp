// An orthonormal basis for wide rows whose features differ greatly in size.
//
// The features are taken in tiers, from the largest down. Dependencies within a tier are removed
// before the next one joins, or their rounding would pass for directions among the smaller ones.
#pragma once

#include "core/centre.hpp"

namespace ridgeleap {

// Row i is (origin + coordinates[i])·vectors, with rounding errors of size `noise`.
struct RowBasis {
  Matrix vectors, coordinates;
  Vector origin, noise;
};

RowBasis graded_row_basis(const Rows& rows, const Spread& spread);

}  // namespace ridgeleap
