#include "solvers/krylov/krylov_basis.hpp"

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "linalg/orthogonalize.hpp"

namespace ridgeleap {

namespace {

// The number of leading columns past which each row holds only rounding.
Index significant_columns(ConstView coordinates) {
  Index count = 0;
  for (Index i = 0; i < coordinates.rows; ++i) {
    double allowed = square(kLanczosCoordinateRounding * norm(coordinates.row(i)));
    Index end = coordinates.cols;
    for (; end > count && square(coordinates(i, end - 1)) <= allowed; --end)
      allowed -= square(coordinates(i, end - 1));
    count = end;
  }
  return count;
}

// From coordinates in the Ritz vectors to vectors in V.
class RitzLift {
 public:
  RitzLift(KrylovStage stage, Vector inverse_roots)
      : stage_(std::move(stage)), inverse_roots_(std::move(inverse_roots)) {}

  const KrylovSpace& space() const { return *stage_.space; }
  VectorStore basis() const { return space().basis(stage_.number); }

  // Dividing by a small √θ magnifies rounding, which lands along the large singular vectors. For
  // refined pairs it is measured there and taken out, in one step of iterative refinement.
  Matrix operator()(ConstView coordinates) const {
    const RitzPairs& ritz = *stage_.ritz;
    if (space().gram_of() == GramOf::kFeatures) return combine(coordinates);
    Matrix weights = through_rows(Matrix(coordinates));
    if (!is_corrected()) return weights;
    Matrix missing = ritz.coordinates(basis(), space().rows().matvec(weights));
    for (Index i = 0; i < missing.rows(); ++i) {
      for (Index j = 0; j < missing.cols(); ++j) {
        const bool is_measured = kTrustedCondition * ritz.eigen.values[j] > ritz.norm;
        missing(i, j) = is_measured ? coordinates(i, j) - inverse_roots_[j] * missing(i, j) : 0;
      }
    }
    add(weights, through_rows(std::move(missing)));
    return weights;
  }

  // Unless it is corrected, the lift of Ritz vector j is row j of `mixing` times the lifts of the
  // Lanczos vectors, which cost less.
  bool is_corrected() const {
    return space().gram_of() == GramOf::kSamples && stage_.ritz->is_refined;
  }
  Matrix of_lanczos_vectors(Range some) const {
    if (space().gram_of() == GramOf::kFeatures) return basis().copy_of(some);
    return space().rows().rmatvec(basis().copy_of(some));
  }
  Matrix mixing() const {
    Matrix rows = stage_.ritz->eigen.vectors;
    for (Index j = 0; j < rows.rows() && space().gram_of() == GramOf::kSamples; ++j)
      scale(rows.row(j), inverse_roots_[j]);
    return rows;
  }

  // Whether a vector of this length is split accurately into `inside`, the lift of `coordinates`,
  // and what is left `outside`.
  bool splits_accurately(double length, Span coordinates, Span inside, Span outside) const {
    const bool refined = stage_.ritz->is_refined;
    if (std::abs(dot(inside, outside)) >
        (refined ? kRefinedLiftCosine : kPlainLiftError) * square(length))
      return false;
    if (space().gram_of() == GramOf::kFeatures) return true;
    Matrix magnified(as_row(coordinates));
    scale(magnified.row(0), std::sqrt(stage_.ritz->norm));
    scale_columns(magnified, inverse_roots_);
    return kEpsilon * norm(magnified.row(0)) <=
           (refined ? kRefinedLiftError : kPlainLiftError) * length;
  }

 private:
  // The weights of a short run are a polynomial of low degree in G times the start block, and need
  // only the first Lanczos vectors. A basis that was released is then grown again no further.
  Matrix combine(ConstView coordinates) const {
    const Matrix along = product(coordinates, stage_.ritz->eigen.vectors);
    Index count = stage_.ritz->is_refined ? along.cols() : significant_columns(along);
    if (count < along.cols() && !take_shortcut("krylov: leading Lanczos vectors"))
      count = along.cols();
    return space().leading_vectors(count).combine(along.cols_in({0, count}));
  }

  Matrix through_rows(Matrix coordinates) const {
    scale_columns(coordinates, inverse_roots_);
    return space().rows().rmatvec(combine(coordinates));
  }

  KrylovStage stage_;
  Vector inverse_roots_;
};

// Orthonormal directions in which X is zero, and the start block's coordinates in them.
struct NullVectors {
  Matrix vectors, start_block;
  Matrix ritz_parts;  // if not empty, each direction is its vector plus these Ritz vectors

  // For the first vectors of a block of `block_size`, which have these `parts` and `lengths`.
  NullVectors(ConstView parts, Span lengths, Index block_size) : vectors(0, parts.cols) {
    for (Index i = 0; i < parts.rows; ++i)
      extend_basis(vectors, parts.row(i), kRitzVectorRoundings * lengths[i]);
    start_block =
        stacked(inner_products(parts, vectors), Matrix(block_size - parts.rows, vectors.rows()));
  }
};

// On the samples' side the Ritz vectors lie in the rows' span, and the mean and the starting
// weights need not.
std::optional<NullVectors> outside_the_rows(const RitzLift& lift, ConstView start_block) {
  Matrix parts = lift.space().feature_vectors();
  const Matrix inside = lift(start_block.rows_in({0, parts.rows()}));
  Vector lengths(parts.rows());
  for (Index i = 0; i < parts.rows(); ++i) {
    lengths[i] = norm(parts.row(i));
    add_scaled(parts.row(i), -1, inside.row(i));
    if (!lift.splits_accurately(lengths[i], start_block.row(i), inside.row(i), parts.row(i)))
      return std::nullopt;
  }
  if (norm(parts.row(0)) <= kZeroMeanRoundings * lift.space().rows().mean_error())
    std::ranges::fill(parts.row(0), 0);
  NullVectors found(parts, lengths, start_block.rows);
  // The mean's parts each need every Lanczos vector, though their sum needs none. So where little
  // cancels, the outer part is kept as the mean less the inner, and that joins the other Ritz
  // terms.
  const double outer = norm(parts.row(0));
  if (parts.rows() == 1 && kMostMeanCancellation * outer > lengths[0]) {
    found.vectors = lift.space().feature_vectors();
    found.ritz_parts = Matrix(start_block.rows_in({0, 1}));
    scale(found.vectors.values(), 1 / outer);
    scale(found.ritz_parts.values(), -1 / outer);
  }
  return found;
}

// Starting weights on features that are zero in every row. Appends those to `features`.
NullVectors on_empty_features(ConstView weights, Indices& features, Index block_size) {
  Vector squares(weights.cols);
  add_column_squares(squares, weights);
  for (const Index j : features) squares[j] = 0;
  Indices empty = to_indices({0, weights.cols});
  std::erase_if(empty, [&](Index j) { return squares[j] == 0; });
  features.insert(features.end(), empty.begin(), empty.end());

  const Matrix parts = stacked(Matrix(1, std::ssize(empty)), gather_columns(weights, empty));
  Vector lengths(parts.rows());
  for (Index i = 0; i < parts.rows(); ++i) lengths[i] = norm(parts.row(i));
  return {parts, lengths, block_size};
}

// The basis's parts, in the order of the members. `order` sorts them by variance.
struct ImplicitBasis {
  Matrix on_empty, outside, outside_ritz_parts;
  Index n_deflated;
  RitzLift ritz_lift;
  Indices order;
  std::shared_ptr<const Indices> features;  // all that the basis involves

  Range of_outside() const { return {on_empty.rows(), on_empty.rows() + outside.rows()}; }
  // Coordinates before those of the Ritz vectors.
  Index leading() const { return of_outside().end + n_deflated; }

  // Weights on `features`, from the leading coordinates and the lift of the others.
  Matrix join(ConstView coordinates, Matrix lifted) const {
    multiply(coordinates.cols_in(of_outside()), outside, Form::kPlain, lifted, 1, 1);
    Matrix weights = ritz_lift.space().rows().join(
        coordinates.cols_in({of_outside().end, leading()}), std::move(lifted));
    if (on_empty.cols() == 0) return weights;
    return side_by_side(weights, product(coordinates.cols_in({0, on_empty.rows()}), on_empty));
  }

  Matrix lift(ConstView coordinates) const {
    Matrix along_ritz(coordinates.cols_in({leading(), coordinates.cols}));
    if (outside_ritz_parts.rows() > 0)
      multiply(coordinates.cols_in(of_outside()), outside_ritz_parts, Form::kPlain, along_ritz, 1,
               1);
    return join(coordinates, ritz_lift(along_ritz));
  }

  // Through a few lifted vectors at a time, as all of them might not fit in memory. The Lanczos
  // vectors are mixed into Ritz vectors before or after the product, whichever is the shorter.
  Matrix project(const Rows& rows, const SplitMean& centre) const {
    const CentredRows centred(rows, centre, *features);
    const Index size = std::ssize(order);
    const Index batch = batch_size(std::ssize(*features));
    const bool mixes_after = rows.count() < ritz_lift.basis().length() &&
                             !ritz_lift.is_corrected() &&
                             take_shortcut("krylov: Lanczos vectors projected");
    const Matrix identity = Matrix::identity(mixes_after ? leading() : size, size);
    Matrix out = Matrix::unset(size, rows.count());
    for_each_block({0, identity.rows()}, batch, [&](Range some) {
      copy(centred.times(lift(identity.rows_in(some))), out.rows_in(some));
    });
    if (mixes_after) {
      const View rest = out.rows_in({leading(), size});
      for_each_block({0, rest.rows}, batch, [&](Range some) {
        const Matrix weights =
            join(Matrix(some.size(), leading()), ritz_lift.of_lanczos_vectors(some));
        copy(centred.times(weights), rest.rows_in(some));
      });
      copy(product(ritz_lift.mixing(), rest), rest);
    }
    return reordered(out, order);
  }
};

}  // namespace

RitzCoordinates::RitzCoordinates(const KrylovStage& stage)
    : variances(stage.ritz->size()),
      start_block(stage.ritz->start_block),
      inverse_roots(stage.ritz->size()) {
  const RitzPairs& ritz = *stage.ritz;
  const KrylovSpace& space = *stage.space;
  // Null vectors that cannot be told from nearly null ones keep their covariances, which may be
  // real.
  const Index nulls = is_resolved(ritz, 0, space.least_variance()) ? ritz.nulls : 0;
  for (Index j = 0; j < ritz.size(); ++j) {
    variances[j] = j < nulls ? 0 : std::max(ritz.eigen.values[j], ritz.value_error);
    inverse_roots[j] = variances[j] > 0 ? 1 / std::sqrt(variances[j]) : 0;
    for (Index i = 0; i < start_block.rows(); ++i) {
      const bool is_target = i >= space.n_feature_vectors();
      if (space.gram_of() == GramOf::kSamples) {
        start_block(i, j) *= is_target ? std::sqrt(variances[j]) : inverse_roots[j];
      } else if (is_target && j < nulls) {
        start_block(i, j) = 0;
      }
    }
  }
  // The mean's null part says whether dependent features also depend on the intercept.
  const auto null_mean = start_block.row(0).first(nulls);
  if (norm(null_mean) <= 16 * kEpsilon * kRitzVectorRoundings * norm(start_block.row(0)) +
                             kZeroMeanRoundings * space.rows().mean_error())
    std::ranges::fill(null_mean, 0);
}

std::optional<KrylovBasis> krylov_basis(const KrylovStage& stage, ConstView weights) {
  const std::shared_ptr<const KrylovSpace> space = stage.space;
  const RitzCoordinates inside(stage);
  const RitzLift ritz_lift(stage, inside.inverse_roots);
  std::optional<NullVectors> outside = outside_the_rows(ritz_lift, inside.start_block);
  if (!outside) return std::nullopt;
  std::shared_ptr<const Indices> features(space, &space->rows().features());
  NullVectors on_empty({}, {}, inside.start_block.rows());
  if (weights.rows > 0) {
    const auto more = std::make_shared<Indices>(*features);
    on_empty = on_empty_features(weights, *more, inside.start_block.rows());
    features = more;
  }

  const Vector deflated = space->rows().eigenvalues();
  Vector variances(on_empty.vectors.rows() + outside->vectors.rows());
  variances.insert(variances.end(), deflated.begin(), deflated.end());
  variances.insert(variances.end(), inside.variances.begin(), inside.variances.end());
  const Matrix start_block =
      side_by_side(side_by_side(on_empty.start_block, outside->start_block),
                   side_by_side(space->deflated_block(), inside.start_block));
  const auto parts = std::make_shared<const ImplicitBasis>(ImplicitBasis{
      std::move(on_empty.vectors), std::move(outside->vectors), std::move(outside->ritz_parts),
      std::ssize(deflated), ritz_lift, ascending_order(variances), features});

  const auto lift = [parts, space, n_features = weights.cols](ConstView coordinates) {
    const Matrix found = parts->lift(scatter_columns(coordinates, parts->order));
    space->release(false);
    return spread_columns(found, *parts->features, n_features);
  };
  const auto project = [parts, space](const Rows& rows, const SplitMean& centre) {
    Matrix found = parts->project(rows, centre);
    space->release(false);
    return found;
  };
  return KrylovBasis{{.lift = lift, .project = project, .implicit = true},
                     reordered(variances, parts->order),
                     gather_columns(start_block, parts->order)};
}

}  // namespace ridgeleap
