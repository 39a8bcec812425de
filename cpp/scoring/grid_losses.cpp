#include "scoring/grid_losses.hpp"

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "scoring/limit_losses.hpp"
#include "scoring/panel_scorer.hpp"
#include "scoring/prediction_losses.hpp"

namespace ridgeleap {

namespace {

// The losses of one penalty and rate: `outputs` values for each position on the step axis.
struct Curves {
  double* out;
  Index outputs;
  double factor;  // from an output's sum to its mean

  // Rounding in an offset or an interpolant must not take a loss below zero. NaN is overflow.
  double finished(double sum) const { return std::min(kInfinity, factor * std::max(sum, 0.0)); }

  // `positions` ascend.
  void write(Index output, const Indices& positions, Span sums) const {
    const Index count = std::ssize(positions);
    const Curves local = *this;  // so that the stores cannot alias it, and the loops vectorise
    if (outputs == 1 && count > 0 && positions.back() == count - 1) {
      std::ranges::transform(sums.first(count), out, [&](double s) { return local.finished(s); });
      return;
    }
    for (Index i = 0; i < count; ++i)
      local.out[positions[i] * local.outputs + output] = local.finished(sums[i]);
  }
};

// A penalty's stable rates, and where the losses of each go.
struct Runs {
  Vector rates;
  std::vector<Curves> curves;

  Runs(const Scoring& scoring, const Grid& grid, Index penalty, View out) {
    const double factor = scoring.per_target ? 1 : 1 / static_cast<double>(scoring.targets());
    rates.reserve(grid.rates.cols);
    curves.reserve(grid.rates.cols);
    for (Index i = 0; i < grid.rates.cols; ++i) {
      const std::span<double> row = out.row(penalty * grid.rates.cols + i);
      if (grid.rates(penalty, i) < grid.rate_limits[penalty]) {
        rates.push_back(grid.rates(penalty, i));
        curves.push_back({row.data(), scoring.outputs(), factor});
      } else {
        std::ranges::fill(row, kInfinity);
      }
    }
  }

  Index size() const { return std::ssize(rates); }
};

// What an interpolant may err by, given the least loss near it: well within the promised accuracy,
// and above the rounding in the values that it is made from.
class InterpolationTolerance {
 public:
  explicit InterpolationTolerance(const Scoring& scoring)
      : variances_(scoring.outputs()), mean_squares_(scoring.outputs()) {
    const ResidualForm& form = *scoring.form;
    const bool unitless = scoring.loss == Loss::kCorrelation;
    for (Index k = 0; k < scoring.targets(); ++k) {
      variances_[scoring.output_of(k)] += unitless ? 1 : form.variances[k];
      mean_squares_[scoring.output_of(k)] +=
          unitless ? 1 : form.offsets[k] + dot(form.targets.row(k), form.targets.row(k));
    }
  }

  double at(Index output, double least) const {
    return kStepInterpolationError * least +
           kLossRounding *
               (variances_[output] + std::sqrt(least) * std::sqrt(mean_squares_[output]));
  }

 private:
  Vector variances_, mean_squares_;
};

// `sums` holds the values at the axis's points for each rate. An interval whose series has not
// converged is scored point by point.
void write_interpolated(const Scoring& scoring, const PanelScorer& scorer, const StepPlan& axis,
                        const Runs& runs, ConstView sums) {
  const InterpolationTolerance tolerance(scoring);
  const double flops =
      kFlopsPerWrittenLoss * static_cast<double>(runs.size() * axis.axis_length * sums.rows);
  parallel_for(runs.size(), flops, [&](Index i) {
    for (const StepPlan::Interval& interval : axis.intervals) {
      const Index first = i * axis.points.size() + interval.first_node;
      const ConstView at_nodes = sums.cols_in({first, first + StepPlan::kNodes});
      Matrix values = Matrix::unset(sums.rows, std::ssize(interval.positions));
      for (Index o = 0; o < sums.rows; ++o) {
        const double allowed = tolerance.at(o, std::max(std::ranges::min(at_nodes.row(o)), 0.0));
        if (!axis.interpolate(interval, at_nodes.row(o), allowed, values.row(o))) {
          values = scorer.evaluate({&runs.rates[i], 1}, interval.requested);
          break;
        }
      }
      for (Index o = 0; o < sums.rows; ++o)
        runs.curves[i].write(o, interval.positions, values.row(o));
    }
  });
}

void write_finite(const Scoring& scoring, const Setting& hardest, const StepPlan& axis,
                  const Runs& runs) {
  const HessianEigen modes(*scoring.reduced->model, hardest.l2);
  const PenaltyPlan plan = plan_penalty(scoring, hardest, runs.size(), axis.points.steps);
  const auto write_direct = [&](const Matrix& sums, Index per_rate) {
    for (Index i = 0; i < runs.size(); ++i) {
      for (Index o = 0; o < sums.rows(); ++o)
        runs.curves[i].write(o, axis.direct, sums.row(o).subspan(i * per_rate));
    }
  };
  if (!has_fused_kernel(scoring.loss)) {
    const Span steps = Span(axis.points.steps).first(axis.direct.size());
    return write_direct(prediction_losses(scoring, modes, plan, *hardest.filter, runs.rates, steps),
                        std::ssize(steps));
  }
  const bool whole_steps = axis.intervals.empty();
  const PanelScorer scorer(scoring, modes, plan, hardest, runs.size() * axis.points.size(),
                           whole_steps);
  const Matrix sums = scorer.evaluate(runs.rates, axis.points);
  write_direct(sums, axis.points.size());
  if (!whole_steps) write_interpolated(scoring, scorer, axis, runs, sums);
}

void write_limit(const Scoring& scoring, Span by_target, const StepPlan& axis, const Runs& runs) {
  const double total = std::reduce(by_target.begin(), by_target.end());
  const Span sums = scoring.per_target ? by_target : Span(&total, 1);
  for (const Curves& curves : runs.curves) {
    for (const Index position : axis.infinite) {
      std::ranges::transform(sums, curves.out + position * curves.outputs,
                             [&](double sum) { return curves.finished(sum); });
    }
  }
}

double flops_per_penalty(const Scoring& scoring, const Grid& grid, const StepPlan& axis) {
  const Index modes = scoring.reduced->model->size() + 1;
  const Index rates = grid.rates.cols;
  const double writing =
      kFlopsPerWrittenLoss * static_cast<double>(rates * axis.axis_length * scoring.outputs());
  if (axis.points.size() == 0) return writing;
  const Index vectors = rates * axis.points.size() * scoring.targets();
  return writing + hessian_eigen_flops(modes) +
         product_flops(scoring.form->rows.rows(), modes, vectors) +
         grid.filter->flops(axis.points.steps) * static_cast<double>(rates * modes);
}

}  // namespace

void write_grid_losses(const Scoring& scoring, const RidgePath* path, const Grid& grid,
                       const StepPlan& axis, View out) {
  // A model need not hold the limit of a penalty that has no stable rate.
  Vector stable_l2;
  Indices limit_rows(grid.l2.size());
  for (Index i = 0; !axis.infinite.empty() && i < std::ssize(grid.l2); ++i) {
    limit_rows[i] = std::ssize(stable_l2);
    if (std::ranges::any_of(grid.rates.row(i),
                            [&](double rate) { return rate < grid.rate_limits[i]; }))
      stable_l2.push_back(grid.l2[i]);
  }
  const Matrix converged_losses =
      stable_l2.empty() ? Matrix() : limit_losses(scoring, path, stable_l2);

  const double most_steps = axis.points.size() > 0 ? std::ranges::max(axis.points.steps) : 0;
  const double flops = static_cast<double>(grid.l2.size()) * flops_per_penalty(scoring, grid, axis);
  parallel_for(std::ssize(grid.l2), flops, [&](Index i) {
    const Runs runs(scoring, grid, i, out);
    if (runs.size() == 0) return;
    if (!axis.infinite.empty())
      write_limit(scoring, converged_losses.row(limit_rows[i]), axis, runs);
    if (axis.points.size() > 0) {
      write_finite(scoring, {grid.l2[i], std::ranges::max(runs.rates), most_steps, grid.filter},
                   axis, runs);
    }
  });
}

}  // namespace ridgeleap
