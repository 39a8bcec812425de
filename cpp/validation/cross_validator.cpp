#include "validation/cross_validator.hpp"

#include "base/parallel.hpp"
#include "base/tuning.hpp"

namespace ridgeleap {

namespace {

// Where one fold's losses go: a row per l2 and rate.
View slab(const Grid& grid, const LossQuery& query, double* out, Index fold) {
  const Index rows = std::ssize(grid.l2) * grid.rates.cols;
  const Index cols = std::ssize(grid.steps) * query.outputs();
  return {out + fold * rows * cols, rows, cols, cols};
}

}  // namespace

TrainingLosses::TrainingLosses(std::vector<std::vector<ModelPointer>> by_fold)
    : by_fold_(std::move(by_fold)) {
  for (const ModelPointer& group : by_fold_.front()) n_targets_ += group->model->targets();
}

void TrainingLosses::losses(const Grid& grid, const LossQuery& query, double* out,
                            std::atomic<Index>& finished) const {
  const StepPlan plan = plan_steps(grid, query.loss);
  for (Index fold = 0; fold < size(); ++fold, ++finished) {
    const std::vector<ModelPointer>& models = by_fold_[fold];
    std::vector<ModelScorer> scorers(models.begin(), models.end());
    TargetGroups{n_targets_, models.front()->model->targets()}.losses(
        [&](Index group) -> ModelScorer& { return scorers[group]; }, grid, plan, query,
        slab(grid, query, out, fold));
  }
}

CrossValidator::CrossValidator(Folds folds, Start start)
    : folds_(std::move(folds)), start_(std::move(start)) {
  const Index values = kMatricesPerFold * (folds_.side + 1) * (folds_.side + n_targets());
  kept_.resize(std::min(size(), std::max(kCachedValues / values, kFewestKeptFolds)));
  const Index count = std::ssize(kept_);
  parallel_for(count + 1, static_cast<double>(count) * factoring_flops(folds_.side), [&](Index i) {
    if (i == 0) {  // first, as it is the largest
      if (folds_.make_whole) whole_ = folds_.make_whole();
    } else {
      kept_[i - 1] = std::make_shared<FoldModels>(folds_.make(i - 1));
    }
  });
  if (!whole_) whole_ = kept_.front()->factorization();
}

std::shared_ptr<FoldModels> CrossValidator::fold(Index i) const {
  return i < std::ssize(kept_) ? kept_[i] : std::make_shared<FoldModels>(folds_.make(i));
}

void CrossValidator::for_each_fold(double flops_each,
                                   const std::function<void(Index, FoldModels&)>& visit,
                                   const std::function<void()>& for_whole) {
  const double remaking =
      static_cast<double>(size() - std::ssize(kept_)) * factoring_flops(folds_.side);
  const Index first = for_whole && !whole_is_a_fold() ? 1 : 0;
  parallel_for(first + size(), static_cast<double>(size()) * flops_each + remaking,
               [&](Index i) { i < first ? for_whole() : visit(i - first, *fold(i - first)); });
}

Vector CrossValidator::largest_eigenvalues(Span l2) {
  Vector largest(l2.size());
  std::mutex mutex;
  const auto include = [&](const Factorization& factorization) {
    Vector own = to_vector(l2);
    for (double& value : own) {
      checkpoint();
      value = factorization.largest_eigenvalue(value);
    }
    const std::scoped_lock lock(mutex);
    for (Index i = 0; i < std::ssize(l2); ++i) largest[i] = std::max(largest[i], own[i]);
  };
  include(*whole_);
  for_each_fold(kFlopsPerTopEigenvalue * static_cast<double>(folds_.side * std::ssize(l2)),
                [&](Index, const FoldModels& models) {
                  if (models.factorization() != whole_) include(*models.factorization());
                });
  return largest;
}

// The hints of cost never fall, so that the small grids of a refinement keep the first's models.
ModelRequest CrossValidator::request_for(const Grid& grid, const StepPlan& plan) {
  const auto penalties = static_cast<double>(grid.l2.size());
  const auto points = static_cast<double>(grid.rates.cols * plan.points.size());
  most_penalties_ =
      std::max(most_penalties_, penalties * (points > 0 ? 1 : kConvergedCostFraction));
  most_candidates_ = std::max(most_candidates_, penalties * (points + 1));
  return {{0, n_targets()}, start_, extremes_of(grid), most_penalties_, most_candidates_};
}

void CrossValidator::losses(const Grid& grid, const LossQuery& query, double* out,
                            std::atomic<Index>& finished) {
  const StepPlan plan = plan_steps(grid, query.loss);
  per_target_ = per_target_ || query.per_target || query.loss != Loss::kSquared;
  const ModelRequest request = request_for(grid, plan);
  const double flops = static_cast<double>(grid.l2.size()) * factoring_flops(folds_.side);
  const auto score = [&](Index i, FoldModels& models) {
    models.losses(request, grid, plan, query, slab(grid, query, out, i));
    ++finished;
  };
  // A grid that needs a slower factorisation of each fold will likely need that of all the rows for
  // the refit. It is made now, beside the folds and not after them.
  for_each_fold(flops, score, [&] { whole_->prepare(request); });
}

Matrix CrossValidator::predictions(const Grid& grid, Index i, std::span<const Setting> settings) {
  if (!last_.second || last_.first != i) last_ = {i, fold(i)};
  return last_.second->predictions(request_for(grid, plan_steps(grid, Loss::kAbsolute)), settings,
                                   false);
}

std::vector<Matrix> CrossValidator::predictions(std::span<const Setting> settings,
                                                bool own_targets) {
  const ModelRequest request{{0, n_targets()}, start_, {settings.begin(), settings.end()}, 1, 1};
  std::vector<Matrix> by_fold(size());
  for_each_fold(factoring_flops(folds_.side), [&](Index i, FoldModels& models) {
    by_fold[i] = models.predictions(request, settings, own_targets);
  });
  return by_fold;
}

Refit CrossValidator::refit(std::vector<Setting> settings, bool own_targets) const {
  return {*whole_,
          start_,
          std::move(settings),
          own_targets,
          true,
          whole_is_a_fold() ? kept_.front()->known_models() : std::vector<ModelPointer>()};
}

TrainingLosses CrossValidator::training_losses(const Grid& grid) {
  const ModelRequest request = request_for(grid, plan_steps(grid, Loss::kSquared));
  std::vector<std::vector<ModelPointer>> by_fold(size());
  for_each_fold(0, [&](Index i, FoldModels& models) {
    for (const ModelPointer& full : models.models(request)) {
      by_fold[i].push_back(
          std::make_shared<const ReducedModel>(ReducedModel{full->model, {}, full->start}));
    }
  });
  return TrainingLosses(std::move(by_fold));
}

CrossValidator CrossValidator::on_training_rows() const {
  Folds folds = folds_;
  folds.make_whole = [whole = whole_] { return whole; };
  folds.make = [from = folds_, kept = kept_](Index i) {
    return Fold{i < std::ssize(kept) ? kept[i]->factorization() : from.make(i).factorization,
                {from.training_rows(i)}};
  };
  return {std::move(folds), start_};
}

}  // namespace ridgeleap
