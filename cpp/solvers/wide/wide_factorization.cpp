#include "solvers/wide/wide_factorization.hpp"

#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "solvers/direct/direct_factorization.hpp"
#include "solvers/fallback.hpp"
#include "solvers/wide/dual_factorization.hpp"
#include "solvers/wide/row_space.hpp"

namespace ridgeleap {

// Blocks of rows, and the same blocks as coordinates in the kernel's basis of all the rows.
class SharedRowSpace {
 public:
  struct Coordinates {
    std::shared_ptr<const RowSpace> space;  // both null if the kernel cannot tell the rank
    std::shared_ptr<const RowBlocks> blocks;
  };

  explicit SharedRowSpace(std::shared_ptr<const RowBlocks> blocks) : blocks_(std::move(blocks)) {}

  const RowBlocks& blocks() const { return *blocks_; }

  const Coordinates& coordinates() const {
    return coordinates_.get([&] {
      note_that_ran("wide: Cholesky basis");
      Coordinates found{RowSpace::by_kernel(*blocks_->rows()), nullptr};
      if (!found.space) return found;
      found.blocks = blocks_->of_other_rows(found.space->coordinates());
      if (found.blocks->size() > 1) found.blocks->read({});
      return found;
    });
  }

 private:
  std::shared_ptr<const RowBlocks> blocks_;
  Lazy<Coordinates> coordinates_;
};

namespace {

// The training rows in one basis, factored.
struct InBasis {
  std::shared_ptr<const RowSpace> space;
  std::shared_ptr<const RowBlocks> coordinates;
  BlockSet set;
  FactorizationPointer factorization;
};

// What a model was made from.
struct WideState {
  InBasis in_basis;
  Start start;  // in that basis
  ModelPointer model;
  bool in_own_basis = false;
};

class WideFactorization final : public Factorization {
 public:
  WideFactorization(std::shared_ptr<const SharedRowSpace> shared, BlockSet set,
                    FactorOptions options)
      : shared_(std::move(shared)), set_(std::move(set)), options_(std::move(options)) {}

  // Does at once the work that every request needs, so that bad values are met here.
  void prepare_cheapest() const { cheapest(); }

  Index n_features() const override { return shared_->blocks().n_features(); }
  Index n_targets() const override { return shared_->blocks().columns() - n_features(); }

  SpectrumSketch sketch(bool whole) const override {
    SpectrumSketch sketch = cheapest().factorization->sketch(whole);
    sketch.cheap_l2 = std::max(sketch.cheap_l2, cheapest().space->trusted_l2());
    return sketch;
  }

  double largest_eigenvalue(double l2) const override {
    return cheapest().factorization->largest_eigenvalue(l2);
  }

  void prepare(const ModelRequest& request) const override {
    accurate_for(request).factorization->prepare(request);
  }

  Index targets_per_model(const ModelRequest& request) const override {
    if (request.starts_with_weights()) return request.targets.size();  // each model would refactor
    ModelRequest own = request;
    own.start = {};
    return accurate_for(request).factorization->targets_per_model(own);
  }

  ModelPointer reduce(const ModelRequest& request, const ModelPointer& previous) const override {
    using StatePointer = std::shared_ptr<const WideState>;
    const auto known = previous ? std::any_cast<StatePointer>(previous->solver_state) : nullptr;
    const bool in_own = needs_own_basis(request);
    const bool extends = known && (known->in_own_basis || !in_own);
    WideState state = extends ? *known : with_start(accurate_for(request), request.start);
    state.in_own_basis = state.in_own_basis || in_own;

    ModelRequest own = request;
    own.start = state.start;
    state.model = state.in_basis.factorization->reduce(own, state.model);
    if (extends && state.model == known->model) return previous;
    ReducedModel result{state.model->model, state.model->basis, state.model->start};
    result.basis.maps = {state.in_basis.space};
    result.solver_state = std::make_shared<const WideState>(std::move(state));
    return std::make_shared<const ReducedModel>(std::move(result));
  }

 private:
  InBasis factored(std::shared_ptr<const RowSpace> space,
                   std::shared_ptr<const RowBlocks> coordinates, const BlockSet& set) const {
    FactorOptions options = options_;
    options.origin = space->origin();
    options.noise = space->noise();
    auto factorization = direct_factorization(covariance_source(coordinates, set), options);
    return {std::move(space), std::move(coordinates), set, std::move(factorization)};
  }

  const InBasis& in_own_basis() const {
    return in_own_.get([&] {
      note_that_ran("wide: own basis");
      const Rows rows = shared_->blocks().rows(set_);
      const bool kernel_is_new = rows.count() < shared_->blocks().rows()->count();
      auto space = kernel_is_new ? RowSpace::by_kernel(rows) : shared_->coordinates().space;
      if (space && space->trusted_l2() > 0) space = space->refined();
      if (!space) space = RowSpace::by_qr(rows);
      return factored(space, std::make_shared<const RowBlocks>(space->coordinates()), {{0, 1}});
    });
  }

  const InBasis& cheapest() const {
    const SharedRowSpace::Coordinates& shared = shared_->coordinates();
    if (!shared.space) return in_own_basis();
    return in_shared_.get([&] { return factored(shared.space, shared.blocks, set_); });
  }

  // Regularisation hides the kernel's inaccurate directions by keeping the weights out of them. A
  // start that has weight there is not hidden.
  bool needs_own_basis(const ModelRequest& request) const {
    const double l2 = request.starts_with_weights() ? 0 : request.min_effective_l2();
    const auto& space = shared_->coordinates().space;
    return !space || l2 < space->trusted_l2();
  }

  const InBasis& accurate_for(const ModelRequest& request) const {
    return needs_own_basis(request) ? in_own_basis() : cheapest();
  }

  // Widens the basis by the part of the start that lies outside it, where the rows are zero.
  WideState with_start(const InBasis& base, ConstView start) const {
    WideState state{base, {}, nullptr};
    if (start.rows == 0) return state;
    const auto space = std::make_shared<RowSpace>(*base.space);
    const Matrix weights = space->include(start.cols_in({1, start.cols}));
    if (space->size() > base.space->size())
      state.in_basis =
          factored(space, base.coordinates->of_other_rows(space->coordinates()), base.set);
    state.start = side_by_side(start.cols_in({0, 1}), weights);
    return state;
  }

  std::shared_ptr<const SharedRowSpace> shared_;
  BlockSet set_;
  FactorOptions options_;
  Lazy<InBasis> in_shared_, in_own_;
};

// Whether a wide fold of `count` of these rows is solved sooner in the span of its own rows. With
// n of N rows that takes an n × n kernel and an (N − n) × n cross-kernel, D·n·(2N − n) flops in
// all, and then a decomposition of side n instead of N.
bool pays_to_have_own_basis(const Rows& all, Index count) {
  const double per_row = static_cast<double>(all.entries()) / static_cast<double>(all.count());
  const double per_pair = std::min(static_cast<double>(all.n_features), kSparseEntryCost * per_row);
  const double kernels = per_pair * static_cast<double>(count * (2 * all.count() - count));
  const double own = kernels + (kProductsPerDecomposition + kProductsPerOwnBasis) *
                                   product_flops(count, count, count);
  return own < kProductsPerDecomposition * product_flops(all.count(), all.count(), all.count()) &&
         take_shortcut("wide: a basis for each fold");
}

// Null where the features are so unlike that a kernel of them all would seldom be trusted.
std::shared_ptr<const SharedKernel> shared_kernel(const Rows& rows) {
  const ColumnStats stats = column_stats(rows);
  require_resolved(stats.centre, stats.variances, {0, rows.n_features});
  const bool suits =
      rows.count() <= rows.n_features &&
      large_features(Span(stats.variances).first(rows.n_features), rows.count()).empty();
  if (!suits || !take_shortcut("wide: dual basis")) return nullptr;
  return std::make_shared<const SharedKernel>(rows, stats);
}

}  // namespace

WideFactorizer::WideFactorizer(std::shared_ptr<const RowBlocks> blocks)
    : kernel_(shared_kernel(*blocks->rows())),
      row_space_(std::make_shared<const SharedRowSpace>(std::move(blocks))) {
  if (!kernel_) row_space_->coordinates();  // now, on all threads, and not once by each
}

FactorizationPointer WideFactorizer::factorize(const BlockSet& set,
                                               const FactorOptions& options) const {
  const Rows rows = row_space_->blocks().rows(set);
  const auto in_row_space = [=, shared = row_space_] {
    if (!pays_to_have_own_basis(*shared->blocks().rows(), rows.count()))
      return std::make_shared<const WideFactorization>(shared, set, options);
    return std::make_shared<const WideFactorization>(
        std::make_shared<const SharedRowSpace>(std::make_shared<const RowBlocks>(rows)),
        BlockSet{{0, 1}}, options);
  };
  if (FactorizationPointer dual = kernel_ ? dual_factorization(kernel_, rows, options) : nullptr)
    return with_fallback(std::move(dual), in_row_space);
  const auto factorization = in_row_space();
  factorization->prepare_cheapest();
  return factorization;
}

}  // namespace ridgeleap
