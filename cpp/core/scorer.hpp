// Losses for one penalty, computed exactly.
#pragma once

#include <optional>

#include "core/design.hpp"
#include "core/modes.hpp"
#include "core/step_plan.hpp"

namespace ridgeleap {

struct LossRequest {
  Loss loss = Loss::kSquared;
  Range targets;
  bool per_target = false;  // otherwise their mean

  Index outputs() const { return per_target ? targets.size() : 1; }
  Index output_of(Index target) const { return per_target ? target - targets.begin : 0; }
};

// At finite step counts, a panel of candidates at a time: powers, then the product with the design
// and its norm, all within the cache.
class Scorer {
 public:
  // About `candidates` will be evaluated.
  Scorer(const Subspace& subspace, const Design& design, const LossRequest& request, double l2,
         Index candidates);

  // Sums over each output's targets: a row per output, with all points of one rate, then the next.
  Matrix evaluate(Span rates, const StepPoints& points) const;

 private:
  struct Workspace;

  void fill_powers(Span rates, const StepPoints& points, Range groups, Workspace& work) const;
  void add_panel(Workspace& work, View out) const;

  LossRequest request_;
  Modes modes_;
  Course course_;
  // Either the design or each candidate is taken through the eigenvectors, whichever are fewer.
  const Design* shared_;
  std::optional<Design> in_modes_;  // for the requested targets alone
  bool scaled_by_course_ = false;   // then it takes the modes' progress as it is
  Matrix to_predictors_;
};

// At the loop's limit: a sum per output.
Vector converged_losses(const Subspace& subspace, const Design& design, const LossRequest& request,
                        double l2);

}  // namespace ridgeleap
