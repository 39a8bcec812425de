// The losses of a whole grid on one form: the limits together, and then a task for each penalty.
#pragma once

#include "scoring/grid.hpp"
#include "scoring/ridge_path.hpp"
#include "scoring/step_interpolation.hpp"

namespace ridgeleap {

// Fills `out`, which has a row per l2 and rate, and in it `outputs()` values for each step count.
// Unstable rates get infinity. `path` may be null.
void write_grid_losses(const Scoring& scoring, const RidgePath* path, const Grid& grid,
                       const StepPlan& axis, View out);

}  // namespace ridgeleap
