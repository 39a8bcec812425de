#include "core/losses.hpp"

#include <array>

#include "core/modes.hpp"
#include "core/parallel.hpp"
#include "kernels/dispatch.hpp"

namespace ridgeleap {

namespace {

constexpr Index kGroupsPerPanel = kPanel / kGroup;

Operand as_operand(ConstView view) { return {view.data, view.rows, view.cols, view.stride}; }

// Losses at finite step counts, a panel of candidates at a time: powers, then the product with
// the design and its norm, all within the cache.
class Scorer {
 public:
  Scorer(const Subspace& subspace, const Design& design, const LossRequest& request, double l2,
         Index candidates)
      : design_(&design),
        request_(request),
        modes_(*subspace.model, l2),
        course_(subspace, modes_, request.targets) {
    const ConstView predictors = modes_.vectors.cols_in(predictors_of(*subspace.model));
    // Either the design or each candidate is taken through the eigenvectors, whichever are fewer.
    in_modes_ = candidates * request.targets.size() > design.rows.rows();
    operand_ = in_modes_ ? inner_products(design.rows, predictors) : transposed(predictors);
  }

  // A row per output, holding all points of the first rate, then those of the next.
  Matrix evaluate(Span rates, const StepPoints& points) const {
    Matrix out(request_.outputs(), round_up(std::ssize(rates) * points.size(), kPanel));
    const Index groups = std::ssize(rates) * points.size() / kGroup;
    const Range panels{0, divide_up(groups, kGroupsPerPanel)};
    const double panel_flops = 2.0 * kPanel * static_cast<double>(request_.targets.size()) *
                               static_cast<double>((design_->rows.rows() + 20) * modes_.size());
    const double flops = panel_flops * static_cast<double>(panels.size());
    const Index pieces = piece_count(flops / 4, panels.size());
    parallel_for(pieces, flops, [&](Index i) {
      Workspace work(*this);
      const Range piece = panels.piece(i, pieces);
      for (Index panel = piece.begin; panel < piece.end; ++panel) {
        const Index first = panel * kGroupsPerPanel;
        fill_powers(rates, points, {first, std::min(first + kGroupsPerPanel, groups)}, work);
        add_panel(work, out.cols_in({panel * kPanel, (panel + 1) * kPanel}));
      }
    });
    return out;
  }

 private:
  struct Workspace {
    Matrix progress, powers, amounts, parameters;
    Vector logs;
    double rate = 0;  // that `logs` belong to

    explicit Workspace(const Scorer& scorer)
        : progress(scorer.modes_.size(), kPanel),
          powers(scorer.course_.start.rows() > 0 ? progress.rows() : 0, kPanel),
          amounts(Matrix::unset(progress.rows(), kPanel)),
          parameters(Matrix::unset(scorer.in_modes_ ? 0 : scorer.operand_.rows(), kPanel)),
          logs(progress.rows()) {}
  };

  void fill_powers(Span rates, const StepPoints& points, Range groups, Workspace& work) const {
    const double* eigenvalues = modes_.eigenvalues.data();
    for (Index group = groups.begin; group < groups.end; ++group) {
      const double rate = rates[group * kGroup / points.size()];
      const Index point = group * kGroup % points.size();
      const Index lane = (group - groups.begin) * kGroup;
      if (std::exchange(work.rate, rate) != rate) {
        kernels().log_bases(eigenvalues, modes_.size(), rate, work.logs.data());
      }
      kernels().panel_powers({eigenvalues, work.logs.data(), modes_.size(), rate},
                             &points.steps[point], &points.odd[point],
                             work.powers.rows() > 0 ? work.powers.data() + lane : nullptr,
                             work.progress.data() + lane);
    }
  }

  void add_panel(Workspace& work, View out) const {
    const Kernels& simd = kernels();
    const auto residuals =
        request_.loss == Loss::kSquared ? simd.squared_residuals : simd.absolute_residuals;
    for (Index k = 0; k < request_.targets.size(); ++k) {
      if (k % 64 == 63) checkpoint();
      simd.blend(work.progress.data(), course_.end.row(k).data(), work.powers.data(),
                 course_.start.rows() > 0 ? course_.start.row(k).data() : nullptr, modes_.size(),
                 work.amounts.data());
      const double* target = design_->targets.row(request_.targets.begin + k).data();
      double* sums = out.row(request_.per_target ? k : 0).data();
      if (in_modes_) {
        residuals(as_operand(operand_), work.amounts.data(), target, sums);
      } else {
        simd.panel_product(as_operand(operand_), work.amounts.data(), work.parameters.data());
        residuals(as_operand(design_->rows), work.parameters.data(), target, sums);
      }
    }
  }

  const Design* design_;
  LossRequest request_;
  Modes modes_;
  Course course_;
  bool in_modes_;
  Matrix operand_;
};

// Sums over the targets of one output.
struct Output {
  double floor = 0;
  double variance = 0, mean_square = 0;  // of the targets, which set the size of rounding errors
};

std::vector<Output> outputs_of(const Design& design, const LossRequest& request, bool with_sizes) {
  std::vector<Output> outputs(request.outputs());
  for (Index k = 0; k < request.targets.size(); ++k) {
    Output& output = outputs[request.per_target ? k : 0];
    const double floor = design.floors[request.targets.begin + k];
    output.floor += floor;
    if (!with_sizes) continue;
    const Span target = design.targets.row(request.targets.begin + k);
    const Span centred = target.first(target.size() - 1);
    output.variance += floor + dot(centred, centred);
    output.mean_square += floor + dot(target, target);
  }
  return outputs;
}

Vector converged_losses(const Subspace& subspace, const Design& design, const LossRequest& request,
                        double l2) {
  Vector losses(request.outputs());
  for_each_block(request.targets, 512, [&](Range targets) {
    const Matrix parameters = converged(subspace, l2, targets);
    Matrix residuals(design.targets.rows_in(targets));
    multiply(parameters.cols_in(predictors_of(*subspace.model)), design.rows, Form::kTransposed,
             residuals, 1, -1);
    for (Index k = 0; k < targets.size(); ++k) {
      const Span row = residuals.row(k);
      losses[request.per_target ? targets.begin - request.targets.begin + k : 0] +=
          request.loss == Loss::kSquared
              ? dot(row, row)
              : std::transform_reduce(row.begin(), row.end(), 0.0, std::plus<>(),
                                      [](double value) { return std::abs(value); });
    }
  });
  return losses;
}

// Where the losses of one rate go.
struct Curves {
  std::span<double> out;
  const std::vector<Output>* outputs;
  double share;

  void add(Index output, const Indices& positions, Span sums) const {
    const Index stride = std::ssize(*outputs);
    const double floor = (*outputs)[output].floor;
    for (Index i = 0; i < std::ssize(positions); ++i) {
      out[positions[i] * stride + output] += share * std::max(floor + sums[i], 0.0);
    }
  }
};

void add_interval(const Scorer& scorer, const StepPlan& plan, const StepPlan::Interval& interval,
                  double rate, ConstView at_nodes, const Curves& curves) {
  Matrix values = Matrix::unset(at_nodes.rows, std::ssize(interval.positions));
  for (Index o = 0; o < at_nodes.rows; ++o) {
    const Output& output = (*curves.outputs)[o];
    const double least = std::max(output.floor + std::ranges::min(at_nodes.row(o)), 0.0);
    const double allowed =
        3e-11 * least + 3e-15 * (output.variance + std::sqrt(least * output.mean_square));
    if (!plan.interpolate(interval, at_nodes.row(o), allowed, values.row(o))) {
      values = scorer.evaluate({&rate, 1}, interval.requested);
      break;
    }
  }
  for (Index o = 0; o < values.rows(); ++o) curves.add(o, interval.positions, values.row(o));
}

}  // namespace

void add_losses(const Subspace& subspace, const Design& design, const LossRequest& request,
                double l2, Span rates, double rate_limit, const StepPlan& plan, View out) {
  const std::vector<Output> outputs = outputs_of(design, request, !plan.intervals.empty());
  const double share = request.per_target ? 1 : 1 / static_cast<double>(request.targets.size());
  Vector stable;
  std::vector<Curves> curves;
  for (Index i = 0; i < std::ssize(rates); ++i) {
    if (rates[i] >= rate_limit) {
      std::ranges::fill(out.row(i), kInfinity);
      continue;
    }
    stable.push_back(rates[i]);
    curves.push_back({out.row(i), &outputs, share});
  }
  if (stable.empty()) return;

  if (!plan.infinite.empty()) {
    const Vector limits = converged_losses(subspace, design, request, l2);
    Vector repeated(plan.infinite.size());
    for (Index o = 0; o < request.outputs(); ++o) {
      std::ranges::fill(repeated, limits[o]);
      for (const Curves& curve : curves) curve.add(o, plan.infinite, repeated);
    }
  }
  const Index points = plan.points.size();
  if (points == 0) return;

  const Scorer scorer(subspace, design, request, l2, std::ssize(stable) * points);
  const Matrix sums = scorer.evaluate(stable, plan.points);
  for (Index i = 0; i < std::ssize(stable); ++i) {
    const ConstView own = sums.cols_in({i * points, (i + 1) * points});
    for (Index o = 0; o < own.rows; ++o) curves[i].add(o, plan.direct, own.row(o));
    for (const StepPlan::Interval& interval : plan.intervals) {
      checkpoint();
      const Range nodes{interval.first_node, interval.first_node + StepPlan::kNodes};
      add_interval(scorer, plan, interval, stable[i], own.cols_in(nodes), curves[i]);
    }
  }
}

double loss_flops(const Model& model, const Design& design, const LossRequest& request, Index rates,
                  const StepPlan& plan) {
  const auto size = static_cast<double>(model.size() + 1);
  const auto candidates = static_cast<double>(rates * plan.points.size() + 8);
  const double per_candidate = 2 * size * static_cast<double>(design.rows.rows() + 20);
  const double modes = plan.points.size() > 0 ? 200 * square(size) + 2e5 : 5e4;
  return modes + candidates * per_candidate * static_cast<double>(request.targets.size()) +
         100.0 * static_cast<double>(rates * plan.axis_length * request.outputs());
}

}  // namespace ridgeleap
