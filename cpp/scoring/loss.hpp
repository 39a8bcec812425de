// The losses that the core computes. A new one gets a name here, a case in `write_losses_of`, and
// an entry in Python's _evaluation/metrics.py. It needs nothing else to be right.
#pragma once

#include <cstdint>
#include <string_view>

#include "scoring/residual_form.hpp"

namespace ridgeleap {

enum class Loss : std::uint8_t {
  kSquared,      // the mean squared error
  kAbsolute,     // the mean absolute error
  kCorrelation,  // 1 − Pearson's r, with r = 0 where either side is constant
  kWrongClass,   // the weight of the rows whose first largest prediction is not a positive target's
  kWrongSign,    // the weight of the rows where any prediction and its target differ in being > 0
};

Loss loss_named(std::string_view name);

// Whether it needs only the rows' means and covariances. Such a loss is smooth in the weights, too.
inline bool is_of_moments(Loss loss) {
  return loss == Loss::kSquared || loss == Loss::kCorrelation;
}
// Whether panel_scorer computes it. The others come from predictions.
inline bool has_fused_kernel(Loss loss) { return is_of_moments(loss) || loss == Loss::kAbsolute; }
// Whether a row's loss depends on all its targets at once, which must then share a model.
inline bool couples_targets(Loss loss) {
  return loss == Loss::kWrongClass || loss == Loss::kWrongSign;
}

// A model, the rows to score all its targets on, and what is wanted of them.
struct Scoring {
  const ReducedModel* reduced;
  const ResidualForm* form;
  Loss loss;
  bool per_target;  // otherwise one loss for all

  Index targets() const { return reduced->model->targets(); }
  // Scorers sum the losses of each output's targets. A loss that couples them counts for each.
  Index outputs() const { return per_target ? targets() : 1; }
  Index output_of(Index target) const { return per_target ? target : 0; }
};

// 1 − r for a target of a form of moments, from the predictions' moments on its rows.
double correlation_loss(const ResidualForm& form, Index target, double mean, double variance,
                        double covariance);

// Row i of `predictions` is the form's rows times some parameters for targets[i], and out[i] gets
// its loss. For a loss that couples targets, the rows run through all the targets again and again.
void write_losses_of(Loss loss, const ResidualForm& form, ConstView predictions,
                     std::span<const Index> targets, std::span<double> out);

}  // namespace ridgeleap
