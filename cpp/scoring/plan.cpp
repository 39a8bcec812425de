#include "scoring/plan.hpp"

#include "base/trace.hpp"
#include "base/tuning.hpp"

namespace ridgeleap {

PenaltyPlan plan_penalty(const Scoring& scoring, const Setting& hardest, Index rates, Span steps) {
  const Index modes = scoring.reduced->model->size() + 1;
  const Index height = scoring.form->rows.rows();
  const Index targets = scoring.targets();
  const Index settings = rates * std::ssize(steps);
  const Index vectors = settings * targets;
  const double filter_flops = static_cast<double>(rates) * hardest.filter->flops(steps);
  const bool squared = scoring.loss == Loss::kSquared;

  PenaltyPlan plan;
  plan.filter_interpolation = squared && modes >= kFewestInterpolatedModes &&
                              filter_flops >= kFilterFlopsToInterpolate && hardest.bounded_on() &&
                              !is_switched_off("filter interpolation");
  // A schedule can cost more than the product that interpolating it needs.
  const bool filter_dominates =
      plan.filter_interpolation && filter_flops > 4 * static_cast<double>(height * modes);
  plan.through_eigenvectors =
      2 * vectors <= height && !filter_dominates && take_shortcut("through eigenvectors");
  if (!plan.through_eigenvectors) {
    plan.pooled_form = squared && !scoring.per_target && targets > 2 &&
                       vectors > kVectorsToPoolForm * (targets + modes) &&
                       !is_switched_off("pooled form");
    const bool affordable = squared && settings >= kSettingsPerModeForFilterForms * modes &&
                            targets * height * modes <= kMostFilterFormValues;
    plan.filter_forms = (squared || scoring.loss == Loss::kAbsolute) &&
                        (targets == 1 || affordable) && !is_switched_off("filter form");
  }
  return plan;
}

bool pays_to_triangularise(const ResidualForm& form, Index vectors) {
  const Index height = form.rows.rows();
  const Index size = form.rows.cols();
  const Index targets = form.targets.rows();
  return size >= kNarrowestTriangularForm && 2 * height >= size &&
         vectors >=
             kVectorsPerTriangularisedColumn * size + kVectorsPerTriangularisedTarget * targets &&
         height * (size + targets) <= kMostTriangularisedValues && take_shortcut("triangular form");
}

// QR costs about as much as the product with one vector for each column.
bool pays_to_shorten(const ResidualForm& form, Index settings) {
  return static_cast<double>(form.rows.rows()) >
             kTallestUnreducedForm * static_cast<double>(form.rows.cols()) &&
         settings * form.targets.rows() >= form.rows.cols();
}

bool pays_to_pool_targets(const Scoring& scoring, Index penalties, Index pooled) {
  return scoring.loss == Loss::kSquared && !scoring.per_target && penalties > 2 &&
         scoring.targets() > kTargetsPerPooledTarget * pooled && take_shortcut("pooled targets");
}

// Costs are in products of a row with the model's coordinates.
bool pays_to_use_ridge_path(const Scoring& scoring, Index penalties, bool prepared) {
  const SpectralModel& model = *scoring.reduced->model;
  if (!is_of_moments(scoring.loss) || model.intercept != Intercept::kFree || model.size() == 0 ||
      model.variances.back() == 0)
    return false;
  const Index height = scoring.form->rows.rows();
  const Index each_target = model.size() + height + 4 * penalties + kRidgePathOverheadRows;
  const Index shared =
      model.size() * (penalties + kRidgePathOverheadRows + (prepared ? 0 : height));
  return model.targets() * (penalties * height - each_target) > shared &&
         !is_switched_off("ridge path");
}

}  // namespace ridgeleap
