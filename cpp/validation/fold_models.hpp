// One fold's models, kept from grid to grid.
//
// The solver says how many targets share a model. The targets are cut into groups of that many,
// and each group's model is made or extended only when one of its targets is scored.
#pragma once

#include <mutex>

#include "validation/folds.hpp"
#include "validation/target_groups.hpp"

namespace ridgeleap {

// Each method takes the request for all targets that the models must meet. Not for use by several
// threads at once.
class FoldModels {
 public:
  explicit FoldModels(Fold fold) : fold_(std::move(fold)) {}

  const FactorizationPointer& factorization() const { return fold_.factorization; }

  void losses(const ModelRequest& request, const Grid& grid, const StepPlan& plan,
              const LossQuery& query, View out);
  // For the held-out rows, with a row as in `coefficients_at`.
  Matrix predictions(const ModelRequest& request, std::span<const Setting> settings,
                     bool own_targets);
  // A model for each group.
  std::vector<ModelPointer> models(const ModelRequest& request);
  // The same without making any: null where a group has none. Empty before the first request.
  std::vector<ModelPointer> known_models() const;

 private:
  void regroup(ModelRequest request, bool together);
  ModelScorer& scorer_of(const ModelRequest& request, Index group);
  std::shared_ptr<const HeldOut> held_out_for(const Basis& basis);

  Fold fold_;
  TargetGroups groups_;
  std::vector<std::optional<ModelScorer>> scorers_;

  std::mutex mutex_;  // for the held-out rows under the maps that were last met
  std::shared_ptr<const HeldOut> held_out_;
};

}  // namespace ridgeleap
