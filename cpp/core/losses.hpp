// The losses of every rate and step count for one penalty.
#pragma once

#include "core/scorer.hpp"

namespace ridgeleap {

// Fills `out`, which has a row per rate and holds `outputs()` values per step count. Rates from
// `rate_limit` up are given infinity.
void write_losses(const Subspace& subspace, const Design& design, const LossRequest& request,
                  double l2, Span rates, double rate_limit, const StepPlan& plan, View out);

// About what that costs.
double loss_flops(const Model& model, const Design& design, const LossRequest& request, Index rates,
                  const StepPlan& plan);

}  // namespace ridgeleap
