// Losses for one penalty and finite step counts, from each setting's predictions for all targets.
// It is the way for any loss without a fused kernel, such as the error rate of a classifier.
#pragma once

#include "scoring/plan.hpp"
#include "spectral/hessian_eigen.hpp"

namespace ridgeleap {

// A row per output, with all the step counts at one stable rate and then at the next.
Matrix prediction_losses(const Scoring& scoring, const HessianEigen& modes, const PenaltyPlan& plan,
                         const SpectralFilter& filter, Span rates, Span steps);

}  // namespace ridgeleap
