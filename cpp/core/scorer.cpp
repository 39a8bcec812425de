#include "core/scorer.hpp"

#include "core/parallel.hpp"
#include "kernels/dispatch.hpp"

namespace ridgeleap {

namespace {

constexpr Index kGroupsPerPanel = kPanel / kGroup;

Operand as_operand(ConstView view, bool upper = false) {
  return {view.data, view.rows, view.cols, view.stride, upper};
}

double loss_of(Loss loss, Span predicted, Span targets) {
  const auto reduce = [&](auto size) {
    return std::transform_reduce(targets.begin(), targets.end(), predicted.begin(), 0.0,
                                 std::plus<>(), size);
  };
  return loss == Loss::kSquared ? reduce([](double a, double b) { return square(a - b); })
                                : reduce([](double a, double b) { return std::abs(a - b); });
}

}  // namespace

struct Scorer::Workspace {
  Matrix storage;
  double *progress, *powers, *amounts, *predictors, *logs;
  double rate = 0;  // that `logs` belong to

  Workspace(Index size, bool with_powers)
      : storage(Matrix::unset(5, size * kPanel)),
        progress(&storage(0, 0)),
        powers(with_powers ? &storage(1, 0) : nullptr),
        amounts(&storage(2, 0)),
        predictors(&storage(3, 0)),
        logs(&storage(4, 0)) {
    std::fill_n(progress, (with_powers ? 2 : 1) * storage.cols(),
                0.0);  // for a last panel's spare lanes
  }
};

Scorer::Scorer(const Subspace& subspace, const Design& design, const LossRequest& request,
               double l2, Index candidates)
    : request_(request),
      modes_(*subspace.model, l2),
      course_(subspace, modes_, request.targets),
      shared_(&design) {
  const ConstView predictors = modes_.vectors.cols_in(predictors_of(*subspace.model));
  const Index vectors = candidates * request.targets.size();
  if (vectors <= design.rows.rows()) {
    to_predictors_ = transposed(predictors);
    return;
  }
  in_modes_ = Design{
      inner_products(design.rows, predictors), Matrix(design.targets.rows_in(request.targets)),
      to_vector(Span(design.floors).subspan(request.targets.begin, request.targets.size()))};
  scaled_by_course_ = request.targets.size() == 1 && course_.start.rows() == 0;
  for (Index i = 0; scaled_by_course_ && i < design.rows.rows(); ++i) {
    const auto row = in_modes_->rows.row(i);
    std::ranges::transform(row, course_.end.row(0), row.begin(), std::multiplies<>());
  }
  if (request.loss == Loss::kSquared) make_upper(*in_modes_, vectors);
}

Matrix Scorer::evaluate(Span rates, const StepPoints& points) const {
  const Index groups = std::ssize(rates) * points.size() / kGroup;
  const Range panels{0, divide_up(groups, kGroupsPerPanel)};
  Matrix out = Matrix::unset(request_.outputs(), panels.size() * kPanel);
  Vector floors(out.rows());
  for (Index k = request_.targets.begin; k < request_.targets.end; ++k) {
    floors[request_.output_of(k)] +=
        in_modes_ ? in_modes_->floors[k - request_.targets.begin] : shared_->floors[k];
  }
  for (Index o = 0; o < out.rows(); ++o) std::ranges::fill(out.row(o), floors[o]);

  const double flops = 2.0 * static_cast<double>(out.cols() * request_.targets.size()) *
                       static_cast<double>((shared_->rows.rows() + 20) * modes_.size());
  const Index pieces = piece_count(flops / 4, panels.size());
  parallel_for(pieces, flops, [&](Index i) {
    Workspace work(modes_.size() + 1, course_.start.rows() > 0);
    const Range piece = panels.piece(i, pieces);
    for (Index panel = piece.begin; panel < piece.end; ++panel) {
      const Index first = panel * kGroupsPerPanel;
      fill_powers(rates, points, {first, std::min(first + kGroupsPerPanel, groups)}, work);
      add_panel(work, out.cols_in({panel * kPanel, (panel + 1) * kPanel}));
    }
  });
  return out;
}

void Scorer::fill_powers(Span rates, const StepPoints& points, Range groups,
                         Workspace& work) const {
  const Kernels& simd = kernels();
  const double* eigenvalues = modes_.eigenvalues.data();
  Index which = groups.begin * kGroup / points.size();
  Index point = groups.begin * kGroup - which * points.size();
  for (Index lane = 0; lane < groups.size() * kGroup; lane += kGroup, point += kGroup) {
    if (point == points.size()) {
      point = 0;
      ++which;
    }
    if (std::exchange(work.rate, rates[which]) != rates[which]) {
      simd.log_bases(eigenvalues, modes_.size(), work.rate, work.logs);
    }
    simd.panel_powers({eigenvalues, work.logs, modes_.size(), work.rate}, &points.steps[point],
                      &points.odd[point], work.powers != nullptr ? work.powers + lane : nullptr,
                      work.progress + lane);
  }
}

void Scorer::add_panel(Workspace& work, View out) const {
  const Kernels& simd = kernels();
  const auto residuals =
      request_.loss == Loss::kSquared ? simd.squared_residuals : simd.absolute_residuals;
  const Design& design = in_modes_ ? *in_modes_ : *shared_;
  const Index first_target = in_modes_ ? 0 : request_.targets.begin;
  for (Index k = 0; k < request_.targets.size(); ++k) {
    if (k % 64 == 63) checkpoint();
    const double* panel = work.progress;
    if (!scaled_by_course_) {
      const double* start = work.powers != nullptr ? course_.start.row(k).data() : nullptr;
      simd.blend(work.progress, course_.end.row(k).data(), work.powers, start, modes_.size(),
                 work.amounts);
      panel = work.amounts;
    }
    if (!in_modes_) {
      simd.panel_product(as_operand(to_predictors_), panel, work.predictors);
      panel = work.predictors;
    }
    residuals(as_operand(design.rows, design.upper), panel,
              design.targets.row(first_target + k).data(),
              out.row(request_.per_target ? k : 0).data());
  }
}

// With many targets the design's rows form the panels, which lets an upper triangle skip its zeros.
Vector converged_losses(const Subspace& subspace, const Design& design, const LossRequest& request,
                        double l2) {
  const Index height = design.rows.rows();
  const Index size = design.rows.cols();
  Vector losses(request.outputs());
  for_each_block(request.targets, 512, [&](Range targets) {
    const Matrix parameters = converged(subspace, l2, targets);
    const ConstView predictors = parameters.cols_in(predictors_of(*subspace.model));
    const auto add = [&](Range rows, ConstView predicted) {
      for (Index k = targets.begin; k < targets.end; ++k) {
        losses[request.output_of(k)] +=
            loss_of(request.loss, predicted.row(k - targets.begin),
                    design.targets.row(k).subspan(rows.begin, rows.size()));
      }
    };
    if (!design.upper || targets.size() < kPanel)
      return add({0, height}, inner_products(predictors, design.rows));
    Matrix panel(size, kPanel);
    Matrix predicted = Matrix::unset(targets.size(), kPanel);
    for (Index top = 0; top < height; top += kPanel) {
      const Range rows{top, std::min(top + kPanel, height)};
      copy_transposed(design.rows.rows_in(rows).cols_in({top, size}), panel);
      kernels().panel_product(as_operand(predictors.cols_in({top, size})), panel.data(),
                              predicted.data());
      add(rows, predicted);
    }
  });
  for (Index k = request.targets.begin; k < request.targets.end; ++k)
    losses[request.output_of(k)] += design.floors[k];
  return losses;
}

}  // namespace ridgeleap
