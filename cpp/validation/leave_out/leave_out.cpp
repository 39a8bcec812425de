#include "validation/leave_out/leave_out.hpp"

#include <mutex>
#include <set>

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "validation/leave_out/contour.hpp"
#include "validation/leave_out/hat_matrix.hpp"

namespace ridgeleap {

namespace {

// Gives every request a complete model. Leaving rows out needs that one, so a compressed model for
// the refit or the training scores would only be more work.
class Uncompressed final : public Factorization {
 public:
  explicit Uncompressed(FactorizationPointer inner) : inner_(std::move(inner)) {}

  Index n_features() const override { return inner_->n_features(); }
  Index n_targets() const override { return inner_->n_targets(); }
  SpectrumSketch sketch(bool whole) const override { return inner_->sketch(whole); }
  double largest_eigenvalue(double l2) const override { return inner_->largest_eigenvalue(l2); }
  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    return inner_->reduce({request.targets, request.start, request.extremes}, previous);
  }

 private:
  FactorizationPointer inner_;
};

// Calls visit(hat, folds) on several threads, for batches of folds that have the same weight.
template <class T, class Visit>
void for_each_batch(const ThinSvd& svd, const FoldedRows& data, const Indices& targets,
                    const std::vector<Shift<T>>& shifts, Visit visit) {
  const Vector& weights = data.fold_weights;
  const Index per_row = std::ssize(targets) + divide_up(data.bounds.back(), data.folds());
  std::vector<Range> batches;
  for (Index fold = 0; fold < data.folds(); ++fold) {
    if (fold == 0 || weights[fold] != weights[fold - 1] ||
        data.rows_of(batches.back()).size() * per_row >= kLeaveOutBatch)
      batches.push_back({fold, fold});
    ++batches.back().end;
  }
  const double usual = weights[data.folds() / 2];
  const HatMatrix<T> shared(svd, data, targets, shifts, usual);
  const double flops =
      product_flops(data.bounds.back() * per_row, svd.u.cols() + kFlopsPerValueRead,
                    std::ssize(shifts) + kFlopsPerValueRead);
  parallel_for(std::ssize(batches), flops, [&](Index b) {
    const double weight = weights[batches[b].begin];
    if (weight == usual) {
      visit(shared, batches[b]);
    } else {
      visit(HatMatrix<T>(svd, data, targets, shifts, weight), batches[b]);
    }
  });
}

// The positions of the stable rates for one l2.
Indices stable_rates(const Grid& grid, Index l2) {
  Indices stable;
  for (Index j = 0; j < grid.rates.cols; ++j) {
    if (grid.rates(l2, j) < grid.rate_limits[l2]) stable.push_back(j);
  }
  return stable;
}

// The integral for one l2, as a matrix that takes the real and imaginary parts of e(z) at the nodes
// to e_T, with a column per rate and step count.
struct Quadrature {
  std::vector<Shift<Complex>> shifts;
  Matrix weights;
};

// Nothing if the filter does not allow it. `largest` bounds the spectrum of every fold.
std::optional<Quadrature> quadrature_for(const SpectralFilter& filter, double l2, double largest,
                                         Span rates, Span steps) {
  const auto disc = filter.bounded_on(std::ranges::max(rates), std::ranges::max(steps));
  if (!disc) return {};
  const Contour contour = contour_around(largest, *disc);
  const Index nodes = std::ssize(contour.nodes);
  const Index pieces = divide_up(nodes, kGroup);
  Matrix by_node = Matrix::unset(2 * nodes, std::ssize(rates) * std::ssize(steps));
  const double flops = kFlopsPerComplexPower * static_cast<double>(nodes * by_node.cols());
  parallel_for(pieces, flops, [&](Index piece) {
    const Range some = Range{0, nodes}.piece(piece, pieces);
    const auto points = std::span(contour.nodes).subspan(some.begin, some.size());
    for (Index j = 0; j < std::ssize(rates); ++j) {
      const std::vector<Complex> factors = filter.complex_filter_factors(points, rates[j], steps);
      for (Index q = some.begin; q < some.end; ++q) {
        const Complex weight = contour.weights[q] / contour.nodes[q];
        for (Index t = 0; t < std::ssize(steps); ++t) {
          const Complex r = 1.0 - factors[t * some.size() + q - some.begin];
          // Far smaller terms add nothing, and their products would be subnormal and slow.
          const Complex term = std::norm(r) < square(square(kEpsilon)) ? 0 : weight * r;
          by_node(2 * q, j * std::ssize(steps) + t) = term.real();
          by_node(2 * q + 1, j * std::ssize(steps) + t) = -term.imag();
        }
      }
    }
  });
  Quadrature quadrature{{}, std::move(by_node)};
  for (const Complex z : contour.nodes) quadrature.shifts.push_back({l2, z});
  return quadrature;
}

}  // namespace

bool leave_out_pays(const Indices& bounds, Index side, double sums) {
  double refits = 0;
  double closed_form = factoring_flops(side) + product_flops(bounds.back(), side, side);
  for (Index fold = 0; fold + 1 < std::ssize(bounds); ++fold) {
    const auto size = static_cast<double>(bounds[fold + 1] - bounds[fold]);
    closed_form +=
        sums * square(size) * (static_cast<double>(side) + kFlopsPerElimination * size / 6);
    refits += factoring_flops(side);
  }
  return closed_form < refits && !is_switched_off("leave-out");
}

LeaveOut::LeaveOut(FactorizationPointer whole, FoldedRows data, Start start)
    : whole_(std::make_shared<const Uncompressed>(std::move(whole))),
      data_(std::move(data)),
      start_(std::move(start)) {}

// The cheapest that is accurate for these settings. Once U is orthonormalised it serves all.
const ThinSvd& LeaveOut::svd_for(const std::vector<Setting>& extremes) {
  if (svd_ && svd_->orthogonality_loss) return *svd_;
  ModelRequest request{{0, whole_->n_targets()}, start_, extremes};
  ModelPointer model = whole_->reduce(request, svd_ ? svd_->reduced : nullptr);
  const Vector& variances = model->model->variances;
  const bool is_damped = variances.back() <= kLeaveOutCondition * request.min_effective_l2();
  // With this many directions the mean leverage is 1, so there is no need to look.
  const bool interpolates = model->model->size() + 1 >= data_.rows.count() && !is_damped;
  if (!interpolates && !is_switched_off("leave-out: plain U")) {
    if (!svd_ || svd_->reduced != model) svd_.emplace(model, data_, false);
    if (is_damped || !svd_->has_high_leverage()) {
      note_that_ran("leave-out: plain U");
      return *svd_;
    }
  }
  request.extremes.clear();
  return svd_.emplace(whole_->reduce(request, model), data_, true);
}

Indices LeaveOut::for_each_residual(const Grid& grid, const Indices& targets,
                                    const Consumer& consume) {
  if (is_switched_off("leave-out")) return to_indices({0, data_.folds()});
  const Index n_steps = std::ssize(grid.steps);
  Indices finite, infinite;
  for (Index t = 0; t < n_steps; ++t) (grid.steps[t] < kInfinity ? finite : infinite).push_back(t);
  const std::vector<Setting> extremes = extremes_of(grid);
  if (extremes.empty()) return {};

  std::set<Index> inaccurate;
  std::mutex mutex;
  std::vector<Placement> placements;
  const auto place = [&](Index column, Index l2, Index rate, Index step) {
    placements.push_back({column, (l2 * grid.rates.cols + rate) * n_steps + step});
  };
  // One pass over U, for the settings that have been placed since the last.
  const auto pass = [&](const auto& shifts, const Matrix* weights) {
    for_each_batch(svd_for(extremes), data_, targets, shifts, [&](const auto& hat, Range folds) {
      Indices found;
      const Matrix residuals = hat.residuals(folds, found);
      if (weights == nullptr) {
        consume(folds, residuals, placements);
      } else {
        consume(folds, product(residuals, *weights), placements);
      }
      const std::scoped_lock lock(mutex);
      inaccurate.insert(found.begin(), found.end());
    });
    placements.clear();
  };

  std::vector<Shift<double>> limits;
  for (Index i = 0; i < std::ssize(grid.l2); ++i) {
    const Indices rates = stable_rates(grid, i);
    for (Index top = 0; top < std::ssize(finite) && !rates.empty(); top += kSettingsPerPass) {
      const Indices steps(finite.begin() + top,
                          finite.begin() + std::min(top + kSettingsPerPass, std::ssize(finite)));
      const auto quadrature = quadrature_for(
          *grid.filter, grid.l2[i], grid.filter->stability_bound() / grid.rate_limits[i],
          reordered(grid.rates.row(i), rates), reordered(grid.steps, steps));
      if (!quadrature) return to_indices({0, data_.folds()});
      for (const Index rate : rates) {
        for (const Index step : steps) place(std::ssize(placements), i, rate, step);
      }
      pass(quadrature->shifts, &quadrature->weights);
    }
  }
  for (Index i = 0; i < std::ssize(grid.l2) && !infinite.empty(); ++i) {
    const Indices rates = stable_rates(grid, i);
    for (const Index rate : rates) {
      for (const Index step : infinite) place(std::ssize(limits), i, rate, step);
    }
    if (!rates.empty()) limits.push_back({grid.l2[i], 0});
    if (std::ssize(limits) == kSettingsPerPass) pass(std::exchange(limits, {}), nullptr);
  }
  if (!limits.empty()) pass(limits, nullptr);
  note_that_ran("leave-out");
  return {inaccurate.begin(), inaccurate.end()};
}

Indices LeaveOut::losses(const Grid& grid, const LossQuery& query, double* out,
                         std::atomic<Index>& finished) {
  const Index targets = std::ssize(query.targets);
  const Index settings = std::ssize(grid.l2) * grid.rates.cols * std::ssize(grid.steps);
  const Index outputs = query.outputs();
  std::atomic<Index> written = 0;
  const auto reduce = [&](Range folds, ConstView residuals, std::span<const Placement> placements) {
    Matrix sums = Matrix::unset(outputs, residuals.cols);
    Index row = 0;
    for (Index fold = folds.begin; fold < folds.end; ++fold) {
      std::ranges::fill(sums.values(), 0);
      const double factor =
          1 / (data_.fold_weights[fold] * static_cast<double>(query.per_target ? 1 : targets));
      for (Index i = data_.bounds[fold]; i < data_.bounds[fold + 1]; ++i) {
        const double root = std::sqrt(data_.weights[i]);  // which each residual already has once
        for (Index k = 0; k < targets; ++k) {
          const auto to = sums.row(query.per_target ? k : 0);
          const Span e = residuals.row(row++);
          if (query.loss == Loss::kSquared) {
            for (Index c = 0; c < residuals.cols; ++c) to[c] += e[c] * factor * e[c];
          } else {
            for (Index c = 0; c < residuals.cols; ++c) to[c] += root * factor * std::abs(e[c]);
          }
        }
      }
      for (const auto [column, setting] : placements) {
        double* to = out + (fold * settings + setting) * outputs;
        for (Index k = 0; k < outputs; ++k) to[k] = sums(k, column);
      }
    }
    finished = (written += folds.size() * std::ssize(placements)) / settings;
  };
  return for_each_residual(grid, query.targets, reduce);
}

Indices LeaveOut::predictions(const Grid& grid, const Indices& targets, double* out) {
  const Index count = data_.bounds.back();
  const auto write = [&](Range folds, ConstView residuals, std::span<const Placement> placements) {
    const Range rows = data_.rows_of(folds);
    Index row = 0;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const double root = std::sqrt(data_.weights[i]);
      for (Index k = 0; k < std::ssize(targets); ++k, ++row) {
        const double y = data_.rows.targets(data_.rows.position(i), targets[k]);
        for (const auto [column, setting] : placements)
          out[(setting * std::ssize(targets) + k) * count + i] = y - residuals(row, column) / root;
      }
    }
  };
  return for_each_residual(grid, targets, write);
}

// Taking rows out lowers M, and dividing by the remaining weight raises it by at most that factor.
// Bisection between the two bounds counts each fold's eigenvalues above the middle.
Vector LeaveOut::largest_eigenvalues(Span l2, bool exact) {
  const double remaining = std::max(1 - std::ranges::max(data_.fold_weights), kEpsilon);
  Vector low, high;
  for (const double penalty : l2) {
    checkpoint();
    low.push_back(whole_->largest_eigenvalue(penalty));
    high.push_back(low.back() / remaining);
  }
  if (!exact || l2.empty()) return high;

  // Shifts above the spectrum are as harmless as a penalty of their size.
  const ThinSvd& svd = svd_for({{std::ranges::max(low), 0, kInfinity, nullptr}});
  std::mutex mutex;
  std::vector<Shift<double>> middles(l2.size());
  double ratio = 1 / remaining;  // of the two bounds
  while (ratio > 1 + 4 * kEpsilon) {
    ratio = std::sqrt(ratio);
    for (Index i = 0; i < std::ssize(l2); ++i) middles[i] = {l2[i], low[i] * ratio};
    for_each_batch(svd, data_, {}, middles, [&](const HatMatrix<double>& hat, Range folds) {
      const std::vector<bool> above = hat.any_eigenvalue_above(folds);
      const std::scoped_lock lock(mutex);
      for (Index i = 0; i < std::ssize(l2); ++i) low[i] = above[i] ? middles[i].z : low[i];
    });
  }
  return low;
}

}  // namespace ridgeleap
