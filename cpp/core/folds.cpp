#include "core/folds.hpp"

#include "core/dense_fit.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

// Computed features may be as small as they like: only the user's own are refused.
void require_resolved(const Scatter& scatter, const FitOptions& options) {
  const Index first = options.noise.empty() ? 0 : scatter.width;
  require_resolved(scatter.centre, scatter.variances(), {first, scatter.centre.columns()});
}

std::shared_ptr<const Fit> fit_of(Rows rows, const Scatter& scatter, const FitOptions& options) {
  rows.noise = options.noise;
  require_resolved(scatter, options);
  return std::make_shared<DenseFit>(scatter, [&] { return condense(rows, scatter); }, options);
}

double factoring_flops(const Rows& rows) {
  const auto width = static_cast<double>(rows.width);
  return square(width) * (4 * width + 3000) + 1e5;
}

// Replaces each part by the merge of all the others, and returns the merge of all. Subtracting a
// part from the total would cancel.
Scatter take_complements(std::vector<Scatter>& parts) {
  const Index count = std::ssize(parts);
  std::vector<Scatter> later(count);
  later.back() = Scatter(parts[0].width, std::ssize(parts[0].target_variances));
  Scatter earlier = later.back();
  for (Index i = count - 2; i >= 0; --i) {
    checkpoint();
    later[i] = later[i + 1];
    later[i].merge(parts[i + 1]);
  }
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    later[i].merge(earlier);
    earlier.merge(parts[i]);
    parts[i] = std::move(later[i]);
  }
  return earlier;
}

}  // namespace

Moments moments_of(const Rows& rows) { return condense(rows, scatter_of(rows)); }

Moments merged(std::span<const Moments* const> parts) {
  Scatter scatter = parts.front()->scatter();
  for (const Moments* part : parts.subspan(1)) scatter.merge(part->scatter());
  return condense(parts, scatter, {});
}

std::shared_ptr<const Fit> dense_fit(const Rows& rows, const FitOptions& options) {
  return fit_of(rows, scatter_of(rows), options);
}

std::shared_ptr<const Fit> dense_fit(const Moments& moments, const FitOptions& options) {
  const Scatter scatter = moments.scatter();
  require_resolved(scatter, options);
  return std::make_shared<DenseFit>(scatter, [&] { return moments; }, options);
}

Fold holdout(const Rows& rows, const Rows& held_out, const RowSpace* space, bool summarised,
             const FitOptions& options) {
  constexpr Index kWidestSummarised = 256;  // wider rows may be cheaper to project on a subspace
  summarised = summarised && rows.width <= kWidestSummarised;
  const Scatter scatter = scatter_of(rows);
  Fold fold;
  const double flops = summarised || space != nullptr ? factoring_flops(rows) : 0;
  parallel_for(2, flops, [&](Index task) {
    if (task == 0) {
      fold.fit = fit_of(rows, scatter, options);
      return;
    }
    const Rows& own =
        fold.held_out.rows.emplace(space != nullptr ? space->project(held_out) : held_out);
    if (summarised)
      fold.held_out.moments = std::make_shared<const Moments>(summarise(own, nullptr));
  });
  return fold;
}

Folds partition(const Rows& rows, const std::vector<Indices>& parts, const FitOptions& options) {
  const Index count = std::ssize(parts);
  const auto width = static_cast<double>(rows.width);
  const double factoring = static_cast<double>(count) * factoring_flops(rows);
  const double reading = static_cast<double>(rows.count() * rows.columns()) * (width + 60);

  Folds result{std::vector<Fold>(count), nullptr};
  std::vector<Scatter> scatters(count);
  parallel_for(count, reading + factoring / 8, [&](Index i) {
    Rows own = rows.select(parts[i]);
    own.noise = options.noise;
    scatters[i] = scatter_of(own);
    auto moments = std::make_shared<const Moments>(summarise(own, &scatters[i]));
    result.folds[i].held_out = {rows.select(parts[i]), std::move(moments)};
  });
  scatters.push_back(take_complements(scatters));
  require_resolved(scatters.back(), options);

  parallel_for(count + 1, factoring, [&](Index left_out) {
    const Scatter scatter = std::move(scatters[left_out]);
    const auto moments = [&] {
      std::vector<const Moments*> others;
      for (Index i = 0; i < count; ++i) {
        if (i != left_out) others.push_back(result.folds[i].held_out.moments.get());
      }
      return condense(others, scatter, options.noise);
    };
    (left_out < count ? result.folds[left_out].fit : result.whole) =
        std::make_shared<DenseFit>(scatter, moments, options);
  });
  return result;
}

}  // namespace ridgeleap
