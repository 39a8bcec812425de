// X·w + b for dense rows where they lie.
#pragma once

#include "core/rows.hpp"

namespace ridgeleap {

// `weights` and `out` have a row per target, and one intercept may serve all. Returns false if some
// prediction is not finite.
bool predict(const Rows& rows, ConstView weights, Span intercepts, View out);

}  // namespace ridgeleap
