#include "scoring/model_scorer.hpp"

#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "scoring/grid_losses.hpp"
#include "scoring/plan.hpp"
#include "spectral/coefficients.hpp"
#include "spectral/ridge_limit.hpp"

namespace ridgeleap {

StepPlan plan_steps(const Grid& grid, Loss loss) {
  return {grid.steps, *grid.filter, is_of_moments(loss)};
}

ModelScorer::ModelScorer(ModelPointer reduced, std::shared_ptr<const HeldOut> held_out,
                         Range columns)
    : reduced_(std::move(reduced)), held_out_(std::move(held_out)), columns_(columns) {}

ModelScorer::ModelScorer(ModelPointer reduced)
    : reduced_(std::move(reduced)), moments_(training_form(*reduced_->model)) {}

ResidualForm ModelScorer::make_moments() const {
  const Basis& basis = reduced_->basis;
  if (!held_out_->is_summarised()) {
    // The summary is shared by the models of all groups of targets, so count theirs too.
    const Rows& rows = held_out_->rows();
    const Index coordinates = reduced_->model->size() * rows.targets.cols / columns_.size();
    if (basis.implicit || (rows.count() * coordinates <= kProjectedValues &&
                           kFeaturesPerProjectedCoordinate * coordinates < rows.n_features))
      return moment_form(held_out_->rows(columns_), basis);
  }
  return moment_form(held_out_->summary(), columns_, basis);
}

const ResidualForm& ModelScorer::moments(Index settings) {
  if (!moments_) moments_ = make_moments();
  if (pays_to_shorten(*moments_, settings)) {
    ResidualForm shorter = *moments_;  // so that an interrupt leaves the form whole
    shorten(shorter);
    moments_ = std::move(shorter);
    pooled_.reset();
    path_.reset();
  }
  return *moments_;
}

void ModelScorer::write_by_moments(Scoring scoring, const Grid& grid, const StepPlan& axis,
                                   View out) {
  const Index penalties = std::ssize(grid.l2);
  const bool pools =
      scoring.reduced == reduced_.get() && scoring.loss == Loss::kSquared && !scoring.per_target;
  if (pools && !pooled_ && axis.points.size() > 0 &&
      pays_to_pool_targets(scoring, penalties, pooled_count(*reduced_, *scoring.form)))
    pooled_ = pool_targets(*reduced_, *scoring.form);
  if (pools && pooled_) scoring = {&pooled_->reduced, &pooled_->form, Loss::kSquared, false};

  const bool prepared = path_ && path_->loss() == scoring.loss;
  const bool by_path =
      !axis.infinite.empty() && pays_to_use_ridge_path(scoring, penalties, prepared);
  if (by_path && !prepared) path_.emplace(scoring);
  write_grid_losses(scoring, by_path ? &path_.value() : nullptr, grid, axis, out);
}

void ModelScorer::for_each_row_form(const std::function<void(const ResidualForm&)>& visit) {
  if (all_rows_) return visit(*all_rows_);
  if (!held_out_) throw std::invalid_argument("this loss needs rows");
  const Rows rows = held_out_->rows(columns_);
  const double weight = rows.total_weight({0, rows.count()});
  // An implicit basis is costly to apply, however few the rows.
  const Index values = reduced_->basis.implicit ? kProjectedValues : kRowFormValues;
  const Index most =
      std::max(values / (reduced_->model->size() + columns_.size()), kFewestRowsPerForm);
  // With a model for each group of targets, keeping all their forms could take much memory.
  if (rows.count() <= most && columns_.size() == held_out_->n_targets())
    return visit(all_rows_.emplace(row_form(rows, weight, reduced_->basis)));
  for_each_block({0, rows.count()}, most,
                 [&](Range some) { visit(row_form(rows.select(some), weight, reduced_->basis)); });
}

void ModelScorer::losses(const Grid& grid, const StepPlan& plan, Loss loss, const Indices& targets,
                         bool per_target, View out) {
  // Some of the targets are scored as a model of their own.
  const bool all = std::ssize(targets) == reduced_->model->targets();
  if (couples_targets(loss) && (!all || (per_target && targets.size() > 1)))
    throw std::invalid_argument("this loss is for all targets together");
  const ReducedModel some = all ? ReducedModel() : select_targets(*reduced_, targets);
  ResidualForm selected;
  const auto scoring_on = [&](const ResidualForm& form) {
    if (all) return Scoring{reduced_.get(), &form, loss, per_target};
    selected = form.select(targets);
    return Scoring{&some, &selected, loss, per_target};
  };
  const Index settings = std::ssize(grid.l2) * (grid.rates.cols * plan.points.size() + 1);
  if (is_of_moments(loss)) return write_by_moments(scoring_on(moments(settings)), grid, plan, out);

  bool is_first = true;
  for_each_row_form([&](const ResidualForm& form) {
    if (std::exchange(is_first, false))
      return write_grid_losses(scoring_on(form), nullptr, grid, plan, out);
    Matrix part = Matrix::unset(out.rows, out.cols);
    write_grid_losses(scoring_on(form), nullptr, grid, plan, part);
    add(out, part);
  });
}

Matrix ModelScorer::predictions(std::span<const Setting> settings, bool own_targets) const {
  return predictions_at(*reduced_, settings, own_targets, held_out_->rows());
}

}  // namespace ridgeleap
