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

// Scores folds [first, first + folds.size()), with the threads shared out by fold and penalty.
void add_fold_losses(const std::vector<Scoring>& folds, Index first, const Grid& grid,
                     const StepPlan& plan, double* out, Share share, std::atomic<Index>& finished) {
  const Index penalties = std::ssize(grid.l2);
  const Index tasks = std::ssize(folds) * penalties;
  const double flops = loss_flops(folds[0], grid.rates.cols, plan);
  parallel_for(tasks, flops * static_cast<double>(tasks), [&](Index task) {
    const Index fold = task / penalties;
    const Index i = task % penalties;
    const View own = slab(grid, folds[fold].request, out, first + fold, i);
    Matrix later = Matrix::unset(share.first ? 0 : own.rows, own.cols);
    write_losses(folds[fold], grid.l2[i], grid.rates.row(i), grid.limits[i], plan,
                 share.first ? own : later);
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
    add_fold_losses({{&subspaces_[fold], &design, request}}, fold, grid, plan, out, {}, finished);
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

template <class Visit>
void Validation::for_each_prepared(const Demand& demand, Visit visit) {
  const auto width = static_cast<double>(whole_->width());
  const double flops =
      !prepared_.front().subspace || width > 500 ? square(width) * (width + 4000) : 0;
  parallel_for(size(), flops * static_cast<double>(size()), [&](Index i) {
    Prepared& own = prepared_[i];
    auto subspace = folds_[i].fit->subspace(demand, start_, own.subspace);
    if (subspace != own.subspace) own = {std::move(subspace)};
    visit(i);
  });
}

void Validation::prepare(const Grid& grid) {
  for_each_prepared(demand_of(grid, StepPlan(grid.steps, false)), [](Index) {});
}

Scoring Validation::squared_scoring(Index fold, const LossRequest& request, Index penalties,
                                    const StepPlan& plan) {
  Prepared& own = prepared_[fold];
  const Subspace& subspace = *own.subspace;
  if (!own.design)
    own.design = design_for(folds_[fold].held_out, subspace, folds_[fold].fit->centre());
  const bool together = !request.per_target && request.targets.size() == targets();
  const Index fewer = pooled_count(subspace, *own.design);
  if (together && !own.pooled && plan.points.size() > 0 && penalties > 2 && targets() > 4 * fewer)
    own.pooled = pool_targets(subspace, *own.design);
  if (together && own.pooled)
    return {&own.pooled->subspace, &own.pooled->design, {Loss::kSquared, {0, fewer}}};

  if (!own.path && !plan.infinite.empty() && RidgePath::suits(*subspace.model, penalties))
    own.path.emplace(*subspace.model, *own.design);
  return {&subspace, &*own.design, request, own.path ? &*own.path : nullptr};
}

void Validation::losses(const Grid& grid, const LossRequest& request, double* out,
                        std::atomic<Index>& finished) {
  const bool squared = request.loss == Loss::kSquared;
  const StepPlan plan(grid.steps, squared);
  std::vector<Scoring> scorings(size());
  for_each_prepared(demand_of(grid, plan), [&](Index fold) {
    if (squared) scorings[fold] = squared_scoring(fold, request, std::ssize(grid.l2), plan);
  });
  if (squared) return add_fold_losses(scorings, 0, grid, plan, out, {}, finished);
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
      add_fold_losses({{&subspace, &design, request}}, fold, grid, plan, out,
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
