#include "solvers/krylov/krylov_factorization.hpp"

#include <array>
#include <ranges>

#include "base/accuracy.hpp"
#include "base/lazy.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "solvers/krylov/krylov_basis.hpp"

namespace ridgeleap {

namespace {

// The error falls about geometrically with the steps. Far from the budget it has at least half as
// far again to go, and the stages between need not be looked at.
Index stages_to_add(double error) {
  return error > std::sqrt(std::sqrt(kErrorBudget)) ? 3 : error > std::sqrt(kErrorBudget) ? 2 : 1;
}

// Whether `top`, M's largest eigenvalue on a subspace, is M's own. Its vector is near the
// covariance's top one, or else is (top − l2 − S)⁻¹·mean with the top one safely below.
bool is_top_eigenvalue(const RitzPairs& ritz, Span variances, double top, double l2) {
  if (ritz.residuals.rows() == 0) return true;
  const double above_l2 = std::max(top - l2, ritz.largest());
  const double negligible = std::max(kTopVectorResidual * ritz.largest(), kEpsilon * top);
  const double gap = above_l2 - ritz.largest();
  if (ritz.residual(ritz.size() - 1) > std::max(negligible, gap / 4)) return false;
  Vector vector(ritz.size());
  for (Index j = 0; j < ritz.size(); ++j) {
    const double distance = std::max(above_l2 - variances[j], kRelativeAccuracy * above_l2);
    vector[j] = ritz.start_block(0, j) * (above_l2 / distance);
  }
  const Matrix residual = inner_products(as_row(vector), ritz.residuals);
  return norm(residual.row(0)) <=
         norm(vector) * std::max(kTopVectorResidual * above_l2, negligible);
}

class KrylovFactorization final : public Factorization {
 public:
  KrylovFactorization(const Rows& rows, FactorOptions options, Index worthwhile)
      : rows_(rows),
        worthwhile_(worthwhile),
        options_(std::move(options)),
        stats_(std::make_shared<const ColumnStats>(column_stats(rows))),
        large_(large_columns(rows, *stats_)) {
    require_resolved(centre(), stats_->variances, {0, rows.columns()});
    for (Index j = 0; j < n_features() && !options_.centred; ++j)
      squared_mean_ += square(centre().mean(j));
    // The targets' space can miss the largest eigenvalue; a random vector's does not.
    top_eigenvalue_space_ = std::make_shared<const KrylovSpace>(
        deflated(0), ConstView(), random_matrix(1, rows.count(), rows.count()), false);
  }

  Index n_features() const override { return rows_.n_features; }
  Index n_targets() const override { return rows_.targets.cols; }

  // The deflated eigenvalues and the largest of the others. The other columns' variances mark the
  // scales at which the rest lie.
  SpectrumSketch sketch(bool /*whole*/) const override {
    Vector variances = to_vector(top_eigenvalue_space_->rows().column_variances());
    for (const double value : top_eigenvalue_space_->rows().eigenvalues())
      variances.push_back(value);
    variances.push_back(top_eigenvalue_space_->ritz_pairs(0)->largest());
    std::erase(variances, 0.0);
    std::ranges::sort(variances);
    return {std::move(variances), {}, squared_mean_};
  }

  double largest_eigenvalue(double l2) const override {
    for (Index number = 0;; ++number) {
      const KrylovStage stage{top_eigenvalue_space_, number};
      const RitzCoordinates inside(stage);
      const double top = largest_eigenvalue_on(inside, l2);
      if (is_top_eigenvalue(*stage.ritz, inside.variances, top, l2)) return top;
    }
  }

  Index targets_per_model(const ModelRequest& request) const override {
    const Index count = request.targets.size();
    if (count <= kTargetsPerKrylovSpace || !take_shortcut("krylov: groups of targets"))
      return count;
    return kTargetsPerKrylovSpace;
  }

  // Grows the space from where `previous` left it. If it is too ill-conditioned, starts again with
  // more columns deflated.
  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    const KrylovState* known =
        previous ? std::any_cast<KrylovState>(&previous->solver_state) : nullptr;
    const Vector tops = largest_eigenvalues(request.extremes);
    if (known != nullptr && is_resolved_for(known->stage, request) &&
        truncation_error_for(known->stage, request, tops) <= kErrorBudget &&
        (known->stage.ritz->is_refined || is_accurate(*previous, request)))
      return previous;

    KrylovState from = known != nullptr ? *known : KrylovState{{space_for(request, 0)}};
    for (;;) {
      if (ModelPointer model = grown_model(from, request, tops)) return model;
      if (is_deepest(from))
        throw KrylovLimit("the data is too ill-conditioned for products with X alone");
      from.stage = {space_for(request, ++from.depth), from.stage.number};
    }
  }

 private:
  // What a model was made from. The next one for the same targets starts from there.
  struct KrylovState {
    KrylovStage stage;
    Index depth = 0;  // of deflation
    bool needs_svd = false;
  };

  const SplitMean& centre() const { return stats_->centre; }
  bool is_deepest(const KrylovState& state) const { return state.depth + 1 == std::ssize(large_); }

  std::shared_ptr<const DeflatedRows> deflated(Index depth) const {
    return deflated_.at(depth).get([&] {
      return std::make_shared<const DeflatedRows>(rows_, *stats_, options_, large_[depth]);
    });
  }

  // The request's starting weights, or no rows if they are all zero.
  ConstView weights_of(const ModelRequest& request) const {
    if (!request.starts_with_weights()) return {nullptr, 0, n_features(), n_features()};
    return request.start.cols_in({1, request.start.cols});
  }

  // A start vector is held to within rounding of its length. A constant feature is never scaled, so
  // a huge weight on one could swamp the weights that the predictions depend on.
  void require_balanced(ConstView weights) const {
    for (Index k = 0; k < weights.rows; ++k) {
      double constant = 0;
      double varying = 0;
      for (Index j = 0; j < weights.cols; ++j)
        (stats_->variances[j] == 0 ? constant : varying) += square(weights(k, j));
      if (varying > 0 && constant > square(kTrustedCondition) * varying)
        throw KrylovLimit("`initial` has weights on constant features that dwarf its others");
    }
  }

  std::shared_ptr<const KrylovSpace> space_for(const ModelRequest& request, Index depth) const {
    require_balanced(weights_of(request));
    const bool has_all_targets = request.targets.size() == n_targets();
    const auto make = [&] {
      const Range columns{n_features() + request.targets.begin, n_features() + request.targets.end};
      Matrix targets = Matrix::unset(columns.size(), rows_.count());
      for (Index i = 0; i < rows_.count(); ++i) {
        const Span row = rows_.targets.row(rows_.position(i));
        for (Index j = columns.begin; j < columns.end; ++j) {
          targets(j - columns.begin, i) =
              (row[j - n_features()] - centre().shift[j]) - centre().remainder[j];
        }
      }
      const auto a = deflated(depth);
      return std::make_shared<const KrylovSpace>(a,
                                                 gather_columns(weights_of(request), a->features()),
                                                 std::move(targets), !has_all_targets);
    };
    const bool is_shared = has_all_targets && !request.starts_with_weights();
    return is_shared ? from_zero_.at(depth).get(make) : make();
  }

  // One for each setting. Those that share a penalty come together.
  Vector largest_eigenvalues(std::span<const Setting> settings) const {
    Vector tops(settings.size());
    for (std::size_t i = 0; i < tops.size(); ++i) {
      const bool repeats = i > 0 && settings[i].l2 == settings[i - 1].l2;
      tops[i] = repeats ? tops[i - 1] : largest_eigenvalue(settings[i].l2);
    }
    return tops;
  }

  // μ_max(M(l2)) on the deflated eigenvectors, the Ritz vectors and the rest of the mean.
  double largest_eigenvalue_on(const RitzCoordinates& inside, double l2) const {
    const DeflatedRows& a = top_eigenvalue_space_->rows();
    Vector variances = inside.variances;
    Vector mean = to_vector(inside.start_block.row(0));
    // Rounding along the least Ritz vectors must not add to the mean's length.
    double unplaced = square(norm(a.mean().remainder.row(0)));
    for (double& part : std::views::reverse(mean)) {
      part = std::min(std::abs(part), std::sqrt(unplaced));
      unplaced = std::max(unplaced - square(part), 0.0);
    }
    variances.push_back(0);
    mean.push_back(std::sqrt(unplaced));
    for (const double value : a.eigenvalues()) variances.push_back(value);
    for (const double part : a.mean().deflated.row(0)) mean.push_back(part);
    return ridgeleap::largest_eigenvalue({variances, Vector(variances.size())},
                                         std::ranges::max(variances), mean, options_.intercept, l2);
  }

  static bool is_resolved_for(const KrylovStage& stage, const ModelRequest& request) {
    return request.extremes.empty() ||
           is_resolved(*stage.ritz, request.min_effective_l2(), stage.space->least_variance());
  }

  // That of the first setting that is over the budget, if any is.
  static double truncation_error_for(const KrylovStage& stage, const ModelRequest& request,
                                     Span tops) {
    double error = 0;
    for (std::size_t i = 0; i < tops.size() && error <= kErrorBudget; ++i)
      error = truncation_error(*stage.ritz, stage.space->gram_of(), request.extremes[i], tops[i]);
    return error;
  }

  // The model of the first stage that is large and accurate enough, or null if the space stays too
  // ill-conditioned. It may look so for a while, as a Ritz value falls towards a null eigenvalue.
  // That is waited out only when no more columns can be deflated.
  ModelPointer grown_model(KrylovState state, const ModelRequest& request, Span tops) const {
    KrylovStage& stage = state.stage;
    double least = kInfinity;
    for (int stalled = 0; stalled < kMostStalledStages;) {
      Index more = 1;
      if (!is_resolved_for(stage, request)) {
        if (!is_deepest(state)) break;
        const bool is_falling = stage.ritz->least < least / 2;
        stalled = is_falling ? 0 : stalled + 1;
        least = stage.ritz->least;
      } else if (const double error = truncation_error_for(stage, request, tops);
                 error > kErrorBudget) {
        stalled = 0;
        more = stages_to_add(error);
      } else if (ModelPointer model = accurate_model(state, request)) {
        stage.space->release(true);
        return model;
      } else {
        ++stalled;
      }
      if (stage.ritz->size() > worthwhile_) throw KrylovLimit("a dense solver would be faster");
      stage = {stage.space, stage.number + more};
    }
    return nullptr;
  }

  // The model of a stage, from its own Ritz pairs if they will do and otherwise from refined ones.
  ModelPointer accurate_model(KrylovState state, const ModelRequest& request) const {
    if (!state.needs_svd) {
      ModelPointer model = model_of(state, request);
      if (model && is_accurate(*model, request)) return model;
    }
    KrylovStage& stage = state.stage;
    if (!stage.ritz->is_refined && stage.ritz->largest() > 0)
      stage.ritz = stage.space->refined(*stage.ritz, stage.number);
    state.needs_svd = true;
    return model_of(state, request);
  }

  // Whether the rounding of Lanczos's steps does no harm, by the test that cross-products face.
  bool is_accurate(const ReducedModel& reduced, const ModelRequest& request) const {
    const RitzPairs& ritz = *std::any_cast<const KrylovState&>(reduced.solver_state).stage.ritz;
    const SpectralModel& model = *reduced.model;
    const auto least = std::ranges::upper_bound(model.variances, 0);
    if (least == model.variances.end()) return true;
    const double l2 = request.min_effective_l2();
    const double condition = ritz.norm / (*least + l2);
    if (condition <= kHarmlessCondition) return true;
    SplitMean of_targets(model.targets());
    of_targets.count = centre().count;
    of_targets.shift = model.target_means;
    const Vector unexplained =
        ridge_residual_variances({model.variances, Vector(model.size())}, model.covariances,
                                 model.target_variances, l2 + kEpsilon * *least);
    return kLanczosRoundings * condition <=
           trusted_condition(of_targets, model.target_variances, unexplained, n_features());
  }

  ModelPointer model_of(const KrylovState& state, const ModelRequest& request) const {
    std::optional<KrylovBasis> found = krylov_basis(state.stage, weights_of(request));
    if (!found) return nullptr;
    const Matrix& block = found->start_block;
    const Index first_target = state.stage.space->n_feature_vectors();
    const Range columns{n_features() + request.targets.begin, n_features() + request.targets.end};
    const auto model = std::make_shared<const SpectralModel>(
        SpectralModel{options_.intercept, std::move(found->variances), to_vector(block.row(0)),
                      Matrix(block.rows_in({first_target, block.rows()})), centre().means(columns),
                      to_vector(Span(stats_->variances).subspan(columns.begin, columns.size()))});
    found->basis.centre = {stats_, &stats_->centre};
    const Matrix weights = first_target > 1 ? Matrix(block.rows_in({1, first_target}))
                                            : Matrix(request.start.rows, block.cols());
    return std::make_shared<const ReducedModel>(ReducedModel{
        model, std::move(found->basis), start_parameters(*model, request.start, weights), state});
  }

  Rows rows_;
  Index worthwhile_;
  FactorOptions options_;
  std::shared_ptr<const ColumnStats> stats_;
  std::vector<Indices> large_;  // the features to deflate, by depth
  double squared_mean_ = 0;
  std::array<Lazy<std::shared_ptr<const DeflatedRows>>, kDeflationDepths> deflated_;  // by depth
  std::array<Lazy<std::shared_ptr<const KrylovSpace>>, kDeflationDepths>
      from_zero_;  // of all the targets
  std::shared_ptr<const KrylovSpace> top_eigenvalue_space_;
};

}  // namespace

FactorizationPointer krylov_factorization(const Rows& rows, const FactorOptions& options,
                                          Index worthwhile) {
  return std::make_shared<KrylovFactorization>(rows, options, worthwhile);
}

}  // namespace ridgeleap
