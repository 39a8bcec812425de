// A summary of rows that keeps their accuracy however ill-conditioned they are.
#pragma once

#include <functional>

#include "core/scatter.hpp"

namespace ridgeleap {

// For weights w, the variance of x·w − y_k is ‖factor·(w, −e_k)‖² + unexplained[k].
struct Moments {
  Centre centre;
  Index width = 0;
  Matrix factor;
  Vector unexplained;

  ConstView features() const { return factor.cols_in({0, width}); }
  ConstView targets() const { return factor.cols_in({width, factor.cols()}); }
  Scatter scatter() const;
};

// Shortens a factor that is taller than wide, by QR.
void triangularise(Moments& moments);

// Householder QR of `count` rows, a block at a time. load(rows, out) gives them. Sets no centre.
Moments factor_by_qr(Index count, Index width, Index targets,
                     const std::function<void(Range, View)>& load);

// The factor gets one row per independent feature. It comes from the scatter where that is
// accurate enough, and otherwise from a second pass over the rows.
Moments condense(const Rows& rows, const Scatter& scatter);

// The same for the union of `parts`, whose joint scatter is given.
Moments condense(std::span<const Moments* const> parts, const Scatter& scatter, Span noise);

// As `condense`, but few rows are their own factor. `scatter` may be null.
Moments summarise(const Rows& rows, const Scatter* scatter);

}  // namespace ridgeleap
