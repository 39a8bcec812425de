// Fewer targets that have the same mean squared loss under every setting.
//
// A residual is linear in a target's own numbers: its covariances, mean, start and held-out values.
// So the sum of squares over the targets is unchanged when they are rotated into a triangle.
#pragma once

#include "core/design.hpp"

namespace ridgeleap {

struct PooledTargets {
  Subspace subspace;  // without a basis
  Design design;
};

// How many targets pooling leaves, if there are more.
Index pooled_count(const Subspace& subspace, const Design& design);

PooledTargets pool_targets(const Subspace& subspace, const Design& design);

}  // namespace ridgeleap
