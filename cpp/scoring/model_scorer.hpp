// One model's losses on one set of rows, for grid after grid. This is the way into scoring, and
// plan.hpp has the table of what happens beyond it.
#pragma once

#include "scoring/grid.hpp"
#include "scoring/held_out.hpp"
#include "scoring/pooled_targets.hpp"
#include "scoring/ridge_path.hpp"
#include "scoring/step_interpolation.hpp"

namespace ridgeleap {

// How to score the grid's step axis.
StepPlan plan_steps(const Grid& grid, Loss loss);

// Not for use by several threads at once.
class ModelScorer {
 public:
  // The model's targets are `columns` of the held-out ones.
  ModelScorer(ModelPointer reduced, std::shared_ptr<const HeldOut> held_out, Range columns);
  // On the model's own training rows, for which it needs no basis.
  explicit ModelScorer(ModelPointer reduced);

  const ModelPointer& reduced() const { return reduced_; }

  // Fills `out`, which has a row per l2 and rate. For each step count it holds the loss of each of
  // `targets`, which ascend, or without `per_target` their mean. Unstable rates get infinity.
  void losses(const Grid& grid, const StepPlan& plan, Loss loss, const Indices& targets,
              bool per_target, View out);
  // For the held-out rows, with a row as in `coefficients_at`.
  Matrix predictions(std::span<const Setting> settings, bool own_targets) const;

 private:
  ResidualForm make_moments() const;
  // For a grid that has this many settings for each target.
  const ResidualForm& moments(Index settings);
  void write_by_moments(Scoring scoring, const Grid& grid, const StepPlan& axis, View out);
  // For blocks of the held-out rows.
  void for_each_row_form(const std::function<void(const ResidualForm&)>& visit);

  ModelPointer reduced_;
  std::shared_ptr<const HeldOut> held_out_;
  Range columns_;
  // Made when first needed, and kept for later grids.
  std::optional<ResidualForm> moments_, all_rows_;
  std::optional<PooledTargets> pooled_;
  std::optional<RidgePath> path_;
};

}  // namespace ridgeleap
