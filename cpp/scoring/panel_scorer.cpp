#include "scoring/panel_scorer.hpp"

#include <array>

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "scoring/filter_form.hpp"
#include "scoring/filter_interpolation.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

// One thread's panels, each with a row per mode or predictor.
struct PanelScorer::Panels {
  Matrix storage;
  double *filter, *residual, *in_modes, *predictors;

  Panels(Index rows, bool with_residual)
      : storage(Matrix::unset(4, rows * kPanel)),
        filter(&storage(0, 0)),
        residual(with_residual ? &storage(1, 0) : nullptr),
        in_modes(&storage(2, 0)),
        predictors(&storage(3, 0)) {
    // A last panel's spare lanes are read too.
    std::fill_n(filter, (with_residual ? 2 : 1) * storage.cols(), 0.0);
  }
};

PanelScorer::PanelScorer(const Scoring& scoring, const HessianEigen& modes, const PenaltyPlan& plan,
                         const Setting& hardest, Index settings, bool whole_steps)
    : scoring_(scoring),
      filter_(hardest.filter),
      eigenvalues_(modes.eigenvalues),
      ends_(*scoring.reduced, modes),
      offsets_(scoring.outputs()) {
  const ConstView predictors = modes.vectors.cols_in(predictors_of(*scoring.reduced->model));
  const ResidualForm& given = *scoring.form;
  if (plan.through_eigenvectors) {
    to_predictors_ = transposed(predictors);
  } else {
    in_modes_ = {inner_products(given.rows, predictors), given.targets, given.offsets};
  }
  if (scoring.loss == Loss::kCorrelation) {
    prepare_correlation(settings * scoring.targets());
    return;
  }

  const auto finish = [&](ResidualForm& own, Index vectors) {
    if (scoring.loss == Loss::kSquared && pays_to_triangularise(own, vectors)) make_triangular(own);
  };
  if (!make_filter_forms(plan)) {
    if (in_modes_) finish(*in_modes_, settings * scoring.targets());
    for (Index k = 0; k < scoring.targets(); ++k)
      offsets_[scoring.output_of(k)] += form().offsets[k];
    return;
  }
  in_modes_.reset();
  if (plan.filter_interpolation) interpolate_filter(hardest, whole_steps);
  for (Index k = 0; k < std::ssize(filter_forms_); ++k) {
    finish(filter_forms_[k], settings);
    offsets_[scoring.output_of(k)] += filter_forms_[k].offsets[0];
  }
}

// Returns whether it made any. A form with a start in it, or a pooled one, gets a small residual as
// the difference of large terms, and is dropped if that would magnify the factors' rounding too
// far.
bool PanelScorer::make_filter_forms(const PenaltyPlan& plan) {
  if (plan.pooled_form) {
    if (auto pooled = pooled_form(form(), ends_)) filter_forms_.push_back(std::move(*pooled));
  }
  const bool is_pooled = !filter_forms_.empty();
  for (Index k = 0; plan.filter_forms && !is_pooled && k < scoring_.targets(); ++k)
    filter_forms_.push_back(filter_form(form(), ends_, k));
  const auto cancels = [](const ResidualForm& own) {
    return tolerable_filter_error(own) < kFilterFactorError;
  };
  if ((is_pooled || ends_.start.rows() > 0) && std::ranges::any_of(filter_forms_, cancels))
    filter_forms_.clear();
  if (!filter_forms_.empty()) note_that_ran(is_pooled ? "pooled form" : "filter form");
  return !filter_forms_.empty();
}

void PanelScorer::interpolate_filter(const Setting& hardest, bool whole_steps) {
  double tolerance = 1;
  for (const ResidualForm& own : filter_forms_)
    tolerance = std::min(tolerance, tolerable_filter_error(own));
  const std::optional<Disc> disc = whole_steps
                                       ? hardest.bounded_on()
                                       : filter_->branches_bounded_on(hardest.rate, hardest.steps);
  if (!disc || tolerance < kFilterFactorError) return;
  std::optional<FilterNodes> nodes = filter_nodes(eigenvalues_, *disc, tolerance);
  if (!nodes) return;
  for (ResidualForm& own : filter_forms_) own.rows = inner_products(own.rows, nodes->cardinal);
  eigenvalues_ = std::move(nodes->eigenvalues);
  note_that_ran("filter interpolation");
}

void PanelScorer::prepare_correlation(Index vectors) {
  const Range centred{0, form().rows.rows() - 1};
  const ConstView rows = form().rows.rows_in(centred);
  correlation_ = {{Matrix(rows), Matrix(1, rows.rows), {0}},
                  Matrix(form().rows.rows_in({centred.end, centred.end + 1})),
                  product(form().targets.cols_in(centred), rows)};
  if (pays_to_triangularise(correlation_->centred, vectors)) make_triangular(correlation_->centred);
}

Matrix PanelScorer::evaluate(Span rates, const StepPoints& points) const {
  const Index settings = std::ssize(rates) * points.size();
  const Range all_panels{0, divide_up(settings, kPanel)};
  Matrix out = Matrix::unset(scoring_.outputs(), all_panels.size() * kPanel);
  for (Index o = 0; o < out.rows(); ++o) std::ranges::fill(out.row(o), offsets_[o]);

  const bool blends = filter_forms_.empty();
  const Index modes = std::ssize(eigenvalues_);
  const double flops =
      product_flops((blends ? form() : filter_forms_[0]).rows.rows(), modes,
                    out.cols() * (blends ? scoring_.targets() : std::ssize(filter_forms_))) +
      filter_->flops(points.steps) * static_cast<double>(std::ssize(rates) * modes);
  // Pieces are kept large, since each sets up its panels and starts the filter afresh.
  const Index pieces = piece_count(flops / 4, all_panels.size());
  parallel_for(pieces, flops, [&](Index i) {
    const Panels panels(modes + 1, blends && ends_.start.rows() > 0);
    const auto writer = filter_->panel_writer(eigenvalues_, points);
    const Range piece = all_panels.piece(i, pieces);
    const Range own{piece.begin * kPanel, std::min(piece.end * kPanel, settings)};
    // Setting `at` is point `at % points.size()`. A panel may hold the end of one rate's run and
    // the beginning of the next.
    for (Index at = own.begin; at < own.end;) {
      const Index point = at % points.size();
      const Index lane = at % kPanel;
      const Range run{point, std::min(points.size(), point + own.end - at)};
      if (at == own.begin || point == 0) writer->begin(rates[at / points.size()], run);
      const Index count = std::min(kPanel - lane, run.size());
      writer->write({point, point + count},
                    panels.residual != nullptr ? panels.residual + lane : nullptr,
                    panels.filter + lane);
      if (lane + count == kPanel || at + count == own.end)
        add_losses(panels, out.cols_in({at - lane, at - lane + kPanel}));
      at += count;
    }
  });
  return out;
}

void PanelScorer::add_losses(const Panels& panels, View out) const {
  const Kernels& simd = kernels();
  const auto add_norms =
      scoring_.loss == Loss::kAbsolute ? simd.absolute_residuals : simd.squared_residuals;
  const Index count = filter_forms_.empty() ? scoring_.targets() : std::ssize(filter_forms_);
  for (Index k = 0; k < count; ++k) {
    if ((k + 1) % kTargetsPerCheckpoint == 0) checkpoint();
    double* sums = out.row(scoring_.output_of(k)).data();
    if (!filter_forms_.empty()) {
      const ResidualForm& own = filter_forms_[k];
      add_norms(as_operand(own.rows, own.upper), panels.filter, own.targets.data(), sums);
      continue;
    }
    const double* start = panels.residual != nullptr ? ends_.start.row(k).data() : nullptr;
    simd.blend(panels.filter, ends_.limit.row(k).data(), panels.residual, start,
               std::ssize(eigenvalues_), panels.in_modes);
    if (!in_modes_)
      simd.panel_product(as_operand(to_predictors_), panels.in_modes, panels.predictors);
    const double* panel = in_modes_ ? panels.in_modes : panels.predictors;
    if (correlation_) {
      add_correlation_loss(k, panel, sums);
    } else {
      add_norms(as_operand(form().rows, form().upper), panel, form().targets.row(k).data(), sums);
    }
  }
}

void PanelScorer::add_correlation_loss(Index target, const double* panel, double* sums) const {
  const auto& [centred, mean, covariances] = correlation_.value();
  std::array<double, kPanel> means{};
  std::array<double, kPanel> variances{};
  std::array<double, kPanel> with_target{};
  const Kernels& simd = kernels();
  simd.squared_residuals(as_operand(centred.rows, centred.upper), panel, centred.targets.data(),
                         variances.data());
  simd.panel_product(as_operand(mean), panel, means.data());
  simd.panel_product(as_operand(as_row(covariances.row(target))), panel, with_target.data());
  for (Index i = 0; i < kPanel; ++i)
    sums[i] += correlation_loss(*scoring_.form, target, means[i], variances[i], with_target[i]);
}

}  // namespace ridgeleap
