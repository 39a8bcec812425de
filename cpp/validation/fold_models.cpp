#include "validation/fold_models.hpp"

namespace ridgeleap {

void FoldModels::regroup(ModelRequest request, bool together) {
  if (scorers_.size() == 1 && scorers_[0])
    request.known_size = scorers_[0]->reduced()->model->size();
  const Index count = request.targets.size();
  const Index size = together ? count : fold_.factorization->targets_per_model(request);
  if (size == groups_.size) return;
  groups_ = {count, size};
  scorers_.assign(groups_.groups(), std::nullopt);
}

std::shared_ptr<const HeldOut> FoldModels::held_out_for(const Basis& basis) {
  const std::scoped_lock lock(mutex_);
  if (!held_out_ || held_out_->maps() != basis.maps)
    held_out_ = std::make_shared<const HeldOut>(fold_.held_out, basis.maps);
  return held_out_;
}

ModelScorer& FoldModels::scorer_of(const ModelRequest& request, Index group) {
  std::optional<ModelScorer>& scorer = scorers_[group];
  const ModelPointer previous = scorer ? scorer->reduced() : nullptr;
  const ModelPointer model =
      fold_.factorization->reduce(groups_.request_of(group, request), previous);
  if (model != previous) scorer.emplace(model, held_out_for(model->basis), groups_[group]);
  return *scorer;
}

void FoldModels::losses(const ModelRequest& request, const Grid& grid, const StepPlan& plan,
                        const LossQuery& query, View out) {
  regroup(request, couples_targets(query.loss));
  groups_.losses([&](Index group) -> ModelScorer& { return scorer_of(request, group); }, grid, plan,
                 query, out);
}

Matrix FoldModels::predictions(const ModelRequest& request, std::span<const Setting> settings,
                               bool own_targets) {
  if (scorers_.empty()) regroup(request, false);
  Matrix out = Matrix::unset(std::ssize(settings) * (own_targets ? 1 : groups_.count),
                             fold_.held_out.rows.value().count());
  groups_.for_each([&](Index group) {
    const Matrix part =
        scorer_of(request, group)
            .predictions(groups_.settings_of(group, settings, own_targets), own_targets);
    groups_.place(group, part, out);
  });
  return out;
}

std::vector<ModelPointer> FoldModels::models(const ModelRequest& request) {
  if (scorers_.empty()) regroup(request, false);
  groups_.for_each([&](Index group) { scorer_of(request, group); });
  return known_models();
}

std::vector<ModelPointer> FoldModels::known_models() const {
  std::vector<ModelPointer> models;
  models.reserve(scorers_.size());
  for (const auto& scorer : scorers_) models.push_back(scorer ? scorer->reduced() : nullptr);
  return models;
}

}  // namespace ridgeleap
