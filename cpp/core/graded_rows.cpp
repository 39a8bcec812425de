#include "core/graded_rows.hpp"

#include "core/householder.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr double kTierRatio = 1e8;  // of variances

// The columns of a basis so far and of the features that join it, longest first: in that order
// pivoted QR errs little beside each one's own size.
class Stage {
 public:
  Stage(const RowBasis& known, const Rows& rows, const Spread& spread, std::span<const Index> tier)
      : known_(&known), tier_(tier) {
    Vector squares(known.origin.size());
    add_column_squares(squares, known.coordinates);
    for (const Index f : tier)
      squares.push_back(spread.variances[f] * static_cast<double>(rows.count()));
    order_ = ascending_order(squares);
    std::ranges::reverse(order_);

    centred = Matrix::unset(rows.count(), std::ssize(order_));
    Matrix row = Matrix::unset(1, rows.width);
    for (Index i = 0; i < rows.count(); ++i) {
      load_centred(rows, {i, i + 1}, {0, rows.width}, spread.centre, row);
      gather(known.coordinates.row(i), row.row(0), centred.row(i));
    }
    mean = Matrix::unset(1, centred.cols());
    gather(known.origin, spread.centre.means({0, rows.width}), mean.row(0));
  }

  // From combinations of these columns to combinations of the features.
  Matrix in_features(ConstView combinations) const {
    const Index old = known_->vectors.rows();
    Matrix of_known = Matrix::unset(combinations.rows, old);
    Matrix out(combinations.rows, known_->vectors.cols());
    for (Index i = 0; i < out.rows(); ++i) {
      for (Index j = 0; j < combinations.cols; ++j) {
        (order_[j] < old ? of_known(i, order_[j]) : out(i, tier_[order_[j] - old])) =
            combinations(i, j);
      }
    }
    multiply(of_known, known_->vectors, Form::kPlain, out, 1, 1);
    return out;
  }

  Matrix centred, mean;

 private:
  void gather(Span coordinates, Span features, std::span<double> out) const {
    const Index old = std::ssize(coordinates);
    std::ranges::transform(order_, out.begin(), [&](Index j) {
      return j < old ? coordinates[j] : features[tier_[j - old]];
    });
  }

  const RowBasis* known_;
  std::span<const Index> tier_;
  Indices order_;
};

// The errors add up in full, since a direction past the rank is made of them.
double noise_along(Span vector, Span roundings) {
  return std::transform_reduce(roundings.begin(), roundings.end(), vector.begin(), 0.0,
                               std::plus<>(), [](double a, double b) { return a * std::abs(b); });
}

RowBasis factored(Stage stage, Span roundings) {
  const Index count = stage.centred.rows();
  Indices samples;
  const Reflectors q = Reflectors::pivoted_qr(std::move(stage.centred), samples);
  const Matrix directions = q.basis(std::min(q.size(), count - 1));
  const Matrix vectors = stage.in_features(directions);
  Index rank = vectors.rows();
  while (rank > 0 &&
         std::abs(q.r(rank - 1, rank - 1)) <= noise_along(vectors.row(rank - 1), roundings))
    --rank;

  RowBasis basis{Matrix(vectors.rows_in({0, rank})), {}, Vector(rank), {}};
  Matrix& rest = stage.mean;
  for (int sweep = 0; sweep < 3; ++sweep) {
    const Matrix found = inner_products(rest, directions.rows_in({0, rank}));
    multiply(found, directions.rows_in({0, rank}), Form::kPlain, rest, -1, 1);
    add_scaled(basis.origin, 1, found.row(0));
  }
  if (const double length = norm(rest.row(0)); length > 0) {
    scale(rest.row(0), 1 / length);
    const Matrix outside = stage.in_features(rest);
    if (length > 4 * noise_along(outside.row(0), roundings)) {
      basis.vectors = stacked(basis.vectors, outside);
      basis.origin.push_back(length);
    }
  }

  basis.coordinates = Matrix(count, basis.vectors.rows());
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < rank; ++j) basis.coordinates(samples[i], j) = q.r(j, i);
  }
  for (Index j = 0; j < basis.vectors.rows(); ++j)
    basis.noise.push_back(noise_along(basis.vectors.row(j), roundings));
  return basis;
}

}  // namespace

RowBasis graded_row_basis(const Rows& rows, const Spread& spread) {
  Vector roundings(rows.width);
  for (Index f = 0; f < rows.width; ++f)
    roundings[f] = spread.centre.rounding(f, spread.variances[f]);
  const Indices order = ascending_order(Span(spread.variances).first(rows.width));

  RowBasis basis{Matrix(0, rows.width), Matrix(rows.count(), 0), {}, {}};
  for (auto end = order.end(); end != order.begin();) {
    checkpoint();
    const bool complete = basis.vectors.rows() == rows.count();
    const double floor = complete ? 0 : spread.variances[*(end - 1)] / kTierRatio;
    const auto begin = std::partition_point(order.begin(), end,
                                            [&](Index f) { return spread.variances[f] < floor; });
    basis = factored(Stage(basis, rows, spread, {begin, end}), roundings);
    end = begin;
  }
  return basis;
}

}  // namespace ridgeleap
