#include "solvers/direct/reduced_covariance.hpp"

#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/orthogonalize.hpp"
#include "linalg/rational_krylov.hpp"
#include "solvers/direct/compression.hpp"

namespace ridgeleap {

namespace {

// A model serves the settings whose residual factors are bounded on `disc`.
struct DirectState {
  const ReducedCovariance* source;
  Disc disc{kInfinity, -kInfinity};
};

// The basis of q's columns, which need not be written out.
Basis basis_of(const std::shared_ptr<const Rotation>& q, std::shared_ptr<const SplitMean> centre) {
  if (q->columns) return Basis::of(q->columns, std::move(centre));
  const auto lift = [q](ConstView coordinates) {
    Matrix weights(coordinates);
    q->apply(Form::kPlain, weights);
    return weights;
  };
  const auto project = [q](const Rows& rows, const SplitMean& from) {
    Matrix centred = Matrix::unset(rows.count(), rows.n_features);
    load_centred(rows, {0, rows.count()}, {0, rows.n_features}, from, centred);
    q->apply(Form::kTransposed, centred);
    return transposed(centred);
  };
  return {lift, project, std::move(centre)};
}

}  // namespace

void raise_to_rounding(std::span<double> ascending) {
  for (double& value : ascending) value = std::max(value, kEpsilon * ascending.back());
}

bool wants_eigenvectors(Index size, Index targets) {
  return size <= std::max(kNeverCompressed, kFeaturesPerRotatedTarget * targets);
}

ReducedCovariance::ReducedCovariance(TrainingStatistics statistics, Reduction reduction,
                                     Matrix vectors, Index nulls)
    : statistics_(std::move(statistics)),
      covariance_(std::move(reduction.tridiagonal)),
      vectors_(std::move(vectors)),
      q_(std::make_shared<const Rotation>(std::move(reduction.q))),
      nulls_(nulls) {
  q_->apply(Form::kTransposed, vectors_);
  const Tridiagonal varying = varying_part();
  least_variance_ = varying.eigenvalue(0);
  largest_variance_ = varying.eigenvalue(varying.size() - 1);
}

ReducedCovariance::ReducedCovariance(TrainingStatistics statistics, DiagonalCovariance diagonal,
                                     double trusted)
    : statistics_(std::move(statistics)),
      covariance_{diagonal.eigen.values, Vector(diagonal.eigen.values.size())},
      vectors_(stacked(as_row(diagonal.mean), diagonal.covariances)),
      q_(std::make_shared<const Rotation>(
          Rotation{.columns = std::make_shared<const Matrix>(std::move(diagonal.eigen.vectors))})),
      nulls_(std::ranges::count(covariance_.diagonal, 0.0)),
      least_variance_(nulls_ < size() ? covariance_.diagonal[nulls_] : 0),
      largest_variance_(covariance_.diagonal.back()),
      trusted_(trusted) {}

double ReducedCovariance::largest_eigenvalue(double l2) const {
  return ridgeleap::largest_eigenvalue(covariance_, largest_variance_, vectors_.row(0),
                                       statistics_.intercept, l2);
}

Vector ReducedCovariance::ridge_residual_variances(double l2, Range targets) const {
  const Vector own = ridgeleap::ridge_residual_variances(
      varying_part(), products().covariances.rows_in(targets).cols_in({nulls_, size()}),
      to_vector(Span(statistics_.target_variances).subspan(targets.begin, targets.size())), l2);
  Vector all(all_targets().size(), kInfinity);
  std::ranges::copy(own, all.begin() + targets.begin);
  return all;
}

Tridiagonal ReducedCovariance::varying_part() const { return covariance_.block({nulls_, size()}); }

Matrix ReducedCovariance::vectors_for(Range targets) const {
  return stacked(vectors_.rows_in({0, 1}), vectors_.rows_in({targets.begin + 1, targets.end + 1}));
}

std::shared_ptr<const SpectralModel> ReducedCovariance::model_of(Vector variances,
                                                                 ConstView vectors,
                                                                 Range targets) const {
  return std::make_shared<const SpectralModel>(SpectralModel{
      statistics_.intercept, std::move(variances), to_vector(vectors.row(0)),
      Matrix(vectors.rows_in({1, vectors.rows})),
      statistics_.centre->means({size() + targets.begin, size() + targets.end}),
      to_vector(Span(statistics_.target_variances).subspan(targets.begin, targets.size()))});
}

// For eigenpairs of the varying part, or Ritz pairs, and some orthonormal vectors of the null
// space.
ReducedCovariance::Diagonalised ReducedCovariance::in_eigenvectors(Eigen eigen, ConstView null,
                                                                   Range targets) const {
  raise_to_rounding(eigen.values);
  if (nulls_ > 0) {
    eigen.values.insert(eigen.values.begin(), null.rows, 0);
    Matrix all(std::ssize(eigen.values), size());
    copy(null, all);
    copy(eigen.vectors, all.rows_in({null.rows, all.rows()}).cols_in({nulls_, size()}));
    eigen.vectors = std::move(all);
  }
  auto model = model_of(std::move(eigen.values),
                        inner_products(vectors_for(targets), eigen.vectors), targets);
  q_->apply(Form::kPlain, eigen.vectors);
  return {std::move(model),
          Basis::of(std::make_shared<const Matrix>(std::move(eigen.vectors)), statistics_.centre)};
}

const ReducedCovariance::Diagonalised& ReducedCovariance::complete() const {
  return complete_.get([&]() -> Diagonalised {
    if (!covariance_.is_spectrum() || (nulls_ == 0 && covariance_.diagonal[0] <= 0)) {
      return in_eigenvectors(varying_part().eigen(), Matrix::identity(nulls_, nulls_),
                             all_targets());
    }
    return {model_of(covariance_.diagonal, vectors_, all_targets()),
            basis_of(q_, statistics_.centre)};
  });
}

// A mean that is rounding beside every direction's deviation needs no vectors of its own.
bool ReducedCovariance::has_mean() const {
  return std::abs(std::ranges::max(vectors_.row(0), {}, square)) >
         (nulls_ == 0 ? kEpsilon * std::sqrt(least_variance_) : 0);
}

// Nothing if the request cannot be compressed. Rayleigh–Ritz rounds as cross-products do, relative
// to the largest variance, and the settings magnify that by 1/margin.
std::optional<SpectralDisc> ReducedCovariance::compression_disc(const ModelRequest& request) const {
  if (size() <= kNeverCompressed || request.candidates == 0 || is_switched_off("compression"))
    return std::nullopt;
  SpectralDisc disc = disc_for(request, least_variance_, largest_variance_);
  const double margin = std::min(disc.smallest - disc.left, disc.right - disc.largest);
  if (!(disc.largest > 0 && disc.largest <= trusted_ * margin)) return std::nullopt;
  disc.left += kSpareDiscMargin * (disc.smallest - disc.left);
  disc.right -= kSpareDiscMargin * (disc.right - disc.largest);
  return disc;
}

// The vectors that the loop's weights are functions of S times: the mean, the targets' covariances
// and the starting weights. Each is scaled to about 1, and zeros are left out.
Matrix ReducedCovariance::start_block(const ModelRequest& request) const {
  const ConstView start = request.start;
  Matrix weights(start.cols_in({1, std::max<Index>(start.cols, 1)}));
  q_->apply(Form::kTransposed, weights);
  Matrix block = stacked(vectors_for(request.targets), weights);
  Index kept = 0;
  for (Index i = has_mean() ? 0 : 1; i < block.rows(); ++i) {
    const double largest = std::abs(std::ranges::max(block.row(i), {}, square));
    if (largest == 0) continue;
    std::ranges::transform(block.row(i), block.row(kept++).begin(),
                           [&](double value) { return value / largest; });
  }
  return Matrix(block.rows_in({0, kept}));
}

// The null space stays apart, and needs only the block's own parts in it.
ReducedCovariance::Diagonalised ReducedCovariance::compressed(const SpectralDisc& disc,
                                                              ConstView block,
                                                              Range targets) const {
  Matrix null(0, nulls_);
  for (Index i = 0; i < block.rows && nulls_ > 0; ++i) {
    const Span part = block.row(i).first(nulls_);
    extend_basis(null, part, norm(part));
  }
  return in_eigenvectors(rational_krylov(varying_part(), disc, block.cols_in({nulls_, size()})),
                         null, targets);
}

const ReducedCovariance* ReducedCovariance::source_of(const ReducedModel& model) {
  return std::any_cast<const DirectState&>(model.solver_state).source;
}

// A model of g targets has a size in proportion to g + 1, and so costs each of them (g + 1)²/g.
// That is least at g = 1, so the only choice is between a model each and one for all.
Index ReducedCovariance::targets_per_model(const ModelRequest& request) const {
  const Index count = request.targets.size();
  const std::optional<SpectralDisc> disc = count > 1 ? compression_disc(request) : std::nullopt;
  if (!disc) return count;
  const Index vectors = (has_mean() ? 1 : 0) + (request.starts_with_weights() ? 2 : 1);
  const ModelShape each{size(), vectors * rational_krylov_depth(*disc), 1};
  const bool pays = each.size < size() - nulls_ && fits_in_memory(request, each) &&
                    compressed_model_flops(request, each) < complete_model_flops(request, size());
  return pays && take_shortcut("a model for each target") ? 1 : count;
}

ModelPointer ReducedCovariance::reduce(const ModelRequest& request,
                                       const ModelPointer& previous) const {
  if (previous) {
    const Disc known = std::any_cast<const DirectState&>(previous->solver_state).disc;
    const SpectralDisc needed = disc_for(request, least_variance_, largest_variance_);
    if (known.left >= needed.left && known.right <= needed.right) return previous;
  }

  DirectState state{this};
  Diagonalised chosen;
  std::optional<SpectralDisc> disc = compression_disc(request);
  if (disc && previous) {  // so that requests which take turns do not each make a new model
    const Disc known = std::any_cast<const DirectState&>(previous->solver_state).disc;
    disc->left = std::max(disc->left, known.left);
    disc->right = std::min(disc->right, known.right);
  }
  if (disc && request.targets.size() * rational_krylov_depth(*disc) < size() - nulls_) {
    const Matrix block = start_block(request);
    const ModelShape shape{size(), block.rows() * rational_krylov_depth(*disc),
                           request.targets.size()};
    // The complete model's costs would come again for each target that has a model to itself.
    const bool pays =
        (shape.targets == 1 && all_targets().size() > 1) ||
        compressed_model_flops(request, shape) < complete_model_flops(request, size());
    if (shape.size > 0 && shape.size < size() - nulls_ && pays && take_shortcut("compression")) {
      chosen = compressed(*disc, block, request.targets);
      state.disc = {disc->left, disc->right};
    }
  }
  if (!chosen.model) {
    chosen = complete();
    if (request.targets.size() < all_targets().size()) {
      chosen.model =
          std::make_shared<const SpectralModel>(chosen.model->select(to_indices(request.targets)));
    }
  }
  ReducedModel result{chosen.model, chosen.basis, {}, state};
  if (const ConstView start = request.start; start.rows > 0) {
    const Rows weights = Rows::of(start.cols_in({1, start.cols}));
    result.start = start_parameters(*chosen.model, start,
                                    transposed(chosen.basis.project(weights, SplitMean(size()))));
  }
  return std::make_shared<const ReducedModel>(std::move(result));
}

}  // namespace ridgeleap
