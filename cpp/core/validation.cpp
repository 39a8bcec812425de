#include "core/validation.hpp"

#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr Index kProjectedValues = Index{1} << 21;  // the most held at once for dense rows

View slab(const Grid& grid, const LossRequest& request, double* out, Index fold, Index l2) {
  const Index row = std::ssize(grid.steps) * request.outputs();
  return {out + (fold * std::ssize(grid.l2) + l2) * grid.rates.cols * row, grid.rates.cols, row,
          row};
}

// The largest stable rate with the most steps is the hardest finite setting for its penalty.
Demand demand_of(const Grid& grid, const StepPlan& plan) {
  Demand demand;
  demand.hardest.reserve(2 * grid.l2.size());
  double most_steps = -1;
  for (const double steps : grid.steps) {
    if (steps < kInfinity) most_steps = std::max(most_steps, steps);
  }
  for (Index i = 0; i < std::ssize(grid.l2); ++i) {
    double fastest = 0;
    for (const double rate : grid.rates.row(i)) {
      if (rate < grid.limits[i]) fastest = std::max(fastest, rate);
    }
    if (fastest == 0) continue;
    if (most_steps >= 0) demand.hardest.push_back({grid.l2[i], fastest, most_steps});
    if (!plan.infinite.empty()) demand.hardest.push_back({grid.l2[i], fastest, kInfinity});
  }
  const auto penalties = static_cast<double>(grid.l2.size());
  demand.penalties = plan.points.size() > 0 ? penalties : penalties / 50;
  demand.candidates = penalties * static_cast<double>(grid.rates.cols * plan.points.size() + 1);
  return demand;
}

Design design_for(HeldOut& held_out, const Subspace& subspace, const Centre& centre) {
  if (!held_out.moments) {
    const Rows& rows = held_out.rows.value();
    const bool fits = rows.count() * subspace.model->size() <= kProjectedValues;
    if (subspace.basis.implicit || (fits && 3 * subspace.model->size() < rows.width)) {
      return squared_design(rows, subspace.basis, centre);
    }
    held_out.moments = std::make_shared<const Moments>(summarise(rows, nullptr));
  }
  return squared_design(*held_out.moments, subspace.basis, centre);
}

// Where a design stands among those that hold a fold's rows between them.
struct Share {
  bool first = true, last = true;
};

// Scores folds [first, first + designs.size()), with the threads shared out by fold and penalty.
void add_fold_losses(const std::vector<const Subspace*>& subspaces,
                     const std::vector<const Design*>& designs, Index first, const Grid& grid,
                     const StepPlan& plan, const LossRequest& request, double* out, Share share,
                     std::atomic<Index>& finished) {
  const Index penalties = std::ssize(grid.l2);
  const Index tasks = std::ssize(designs) * penalties;
  const double flops =
      loss_flops(*subspaces[0]->model, *designs[0], request, grid.rates.cols, plan);
  parallel_for(tasks, flops * static_cast<double>(tasks), [&](Index task) {
    const Index fold = task / penalties;
    const Index i = task % penalties;
    const View own = slab(grid, request, out, first + fold, i);
    Matrix later = Matrix::unset(share.first ? 0 : own.rows, own.cols);
    write_losses(*subspaces[fold], *designs[fold], request, grid.l2[i], grid.rates.row(i),
                 grid.limits[i], plan, share.first ? own : later);
    if (!share.first) add(own, later);
    if (share.last) ++finished;
  });
}

}  // namespace

void TrainingLosses::losses(const Grid& grid, const LossRequest& request, double* out,
                            std::atomic<Index>& finished) const {
  const StepPlan plan(grid.steps, true);
  for (Index fold = 0; fold < size(); ++fold) {
    const Design design = training_design(*subspaces_[fold].model);
    add_fold_losses({&subspaces_[fold]}, {&design}, fold, grid, plan, request, out, {}, finished);
  }
}

Validation::Validation(Folds folds, Start start)
    : folds_(std::move(folds.folds)),
      whole_(std::move(folds.whole)),
      start_(std::move(start)),
      prepared_(folds_.size()) {}

Vector Validation::rate_limits(Span l2) const {
  std::vector<const Fit*> fits{whole_.get()};
  for (const Fold& fold : folds_) {
    if (fold.fit != whole_) fits.push_back(fold.fit.get());
  }
  Matrix largest = Matrix::unset(std::ssize(fits), std::ssize(l2));
  const double flops =
      1500.0 * static_cast<double>(largest.rows() * largest.cols() * whole_->width());
  parallel_for(largest.rows(), flops, [&](Index f) {
    for (Index i = 0; i < largest.cols(); ++i) {
      if (i % 256 == 255) checkpoint();
      largest(f, i) = fits[f]->largest_eigenvalue(l2[i]);
    }
  });
  Vector limits(l2.size(), kInfinity);
  for (Index f = 0; f < largest.rows(); ++f) {
    for (Index i = 0; i < largest.cols(); ++i) limits[i] = std::min(limits[i], 1 / largest(f, i));
  }
  return limits;
}

void Validation::prepare(const Grid& grid, const StepPlan& plan, bool with_designs) {
  const Demand demand = demand_of(grid, plan);
  const auto width = static_cast<double>(whole_->width());
  const double flops =
      !prepared_.front().subspace || width > 500 ? square(width) * (width + 4000) : 0;
  parallel_for(size(), flops * static_cast<double>(size()), [&](Index i) {
    Prepared& own = prepared_[i];
    const Fit& fit = *folds_[i].fit;
    auto subspace = fit.subspace(demand, start_, own.subspace);
    if (subspace != own.subspace) own = {std::move(subspace), std::nullopt};
    if (with_designs && !own.squared) {
      own.squared = design_for(folds_[i].held_out, *own.subspace, fit.centre());
      if (!plan.infinite.empty()) make_upper(*own.squared, targets() * std::ssize(grid.l2));
    }
  });
}

void Validation::losses(const Grid& grid, const LossRequest& request, double* out,
                        std::atomic<Index>& finished) {
  const bool squared = request.loss == Loss::kSquared;
  const StepPlan plan(grid.steps, squared);
  prepare(grid, plan, squared);
  if (squared) {
    std::vector<const Subspace*> subspaces;
    std::vector<const Design*> designs;
    for (const Prepared& own : prepared_) {
      subspaces.push_back(own.subspace.get());
      designs.push_back(&own.squared.value());
    }
    return add_fold_losses(subspaces, designs, 0, grid, plan, request, out, {}, finished);
  }
  const double flops =
      1e4 * static_cast<double>(size() * std::ssize(grid.l2) * whole_->centre().count);
  parallel_for(size(), flops, [&](Index fold) {
    const Subspace& subspace = *prepared_[fold].subspace;
    const Rows& rows = folds_[fold].held_out.rows.value();
    const double weight = rows.total_weight({0, rows.count()});
    const Index values = subspace.basis.implicit ? kProjectedValues : kProjectedValues / 16;
    const Index block = std::max<Index>(values / (subspace.model->size() + targets()), 1024);
    for_each_block({0, rows.count()}, block, [&](Range some) {
      const Design design =
          absolute_design(rows.select(some), weight, subspace.basis, folds_[fold].fit->centre());
      add_fold_losses({&subspace}, {&design}, fold, grid, plan, request, out,
                      {some.begin == 0, some.end == rows.count()}, finished);
    });
  });
}

Matrix Validation::predictions(Index fold, std::span<const Setting> settings) const {
  if (!prepared_.at(fold).subspace) throw std::logic_error("no grid has been prepared");
  return predictions_for(*prepared_[fold].subspace, settings, folds_[fold].held_out.rows.value(),
                         folds_[fold].fit->centre());
}

TrainingLosses Validation::training() const {
  std::vector<Subspace> subspaces;
  for (const Prepared& own : prepared_) {
    if (!own.subspace) throw std::logic_error("no grid has been prepared");
    Subspace& kept = subspaces.emplace_back();  // without the basis, which can be huge
    kept.model = own.subspace->model;
    kept.start = own.subspace->start;
  }
  return TrainingLosses(std::move(subspaces));
}

std::shared_ptr<const Subspace> Validation::whole_subspace(
    std::span<const Setting> settings) const {
  const bool known = folds_.front().fit == whole_;
  const Demand demand{{settings.begin(), settings.end()}, 1, 1};
  return whole_->subspace(demand, start_, known ? prepared_.front().subspace : nullptr);
}

}  // namespace ridgeleap
