#include "core/graded_rows.hpp"

#include <ranges>

#include "core/householder.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr double kTierRatio = 1e8;  // of variances

// A feature that depends on larger ones ends in rounding, which would tilt the faint directions.
void clear_rounding_at_end(std::span<double> column) {
  double allowed = square(16 * kEpsilon * norm(column));
  for (double& value : std::views::reverse(column)) {
    allowed -= square(value);
    if (allowed < 0) return;
    value = 0;
  }
}

// Some features of like size, with an orthonormal basis of their rows.
class Tier {
 public:
  Tier(const Rows& rows, const Spread& spread, std::span<const Index> features) {
    Matrix columns = Matrix::unset(std::ssize(features), rows.count());
    Matrix strip = Matrix::unset(kGroup, rows.width);
    for_each_block({0, rows.count()}, kGroup, [&](Range some) {
      load_centred(rows, some, {0, rows.width}, spread.centre, strip.rows_in({0, some.size()}));
      for (Index j = 0; j < columns.rows(); ++j) {
        for (Index i = 0; i < some.size(); ++i) columns(j, some.begin + i) = strip(i, features[j]);
      }
    });
    const Reflectors q = Reflectors::pivoted_qr(std::move(columns), features_);
    Vector mean;
    for (Index& f : features_) {
      f = features[f];
      mean.push_back(spread.centre.mean(f));
      roundings_.push_back(spread.centre.rounding(f, spread.variances[f]));
    }
    factor(q, rows.count());
    include_mean(mean);
  }

  Index size() const { return vectors_.rows(); }

  void write_to(RowBasis& basis) const {
    const Index first = std::ssize(basis.origin);
    copy(coordinates_, basis.coordinates.cols_in({first, first + coordinates_.cols()}));
    for (Index v = 0; v < size(); ++v) {
      for (Index j = 0; j < vectors_.cols(); ++j)
        basis.vectors(first + v, features_[j]) = vectors_(v, j);
      basis.origin.push_back(origin_[v]);
      basis.noise.push_back(noise_along(vectors_.row(v)));
    }
  }

 private:
  // The errors add up in full, since a direction past the rank is made of them.
  double noise_along(Span vector) const {
    return std::transform_reduce(roundings_.begin(), roundings_.end(), vector.begin(), 0.0,
                                 std::plus<>(), [](double a, double b) { return a * std::abs(b); });
  }

  // The centred rows are `q`'s Q·R, and a second QR makes R's rows orthonormal.
  void factor(const Reflectors& q, Index count) {
    Matrix r = transposed(q.r_block(q.size(), {0, std::ssize(features_)}));
    for (Index j = 0; j < r.rows(); ++j) clear_rounding_at_end(r.row(j));
    const Reflectors z = Reflectors::qr(transposed(r));
    const Matrix directions = z.basis(std::min(z.size(), count - 1));
    Index rank = directions.rows();
    while (rank > 0 && std::abs(z.r(rank - 1, rank - 1)) <= noise_along(directions.row(rank - 1)))
      --rank;
    vectors_ = Matrix(directions.rows_in({0, rank}));
    Matrix columns(rank, count);
    copy(z.r_block(rank, {0, q.size()}), columns);
    q.apply(Form::kPlain, columns);
    coordinates_ = transposed(columns);
  }

  void include_mean(Span mean) {
    Matrix rest(as_row(mean));
    origin_ = to_vector(remove_span(vectors_, rest, 3).row(0));
    const double length = norm(rest.row(0));
    if (length == 0 || size() == vectors_.cols()) return;
    scale(rest.row(0), 1 / length);
    if (length <= 4 * noise_along(rest.row(0))) return;
    vectors_ = stacked(vectors_, rest);
    origin_.push_back(length);
  }

  Indices features_;
  Matrix vectors_, coordinates_;
  Vector roundings_, origin_;
};

}  // namespace

RowBasis graded_row_basis(const Rows& rows, const Spread& spread) {
  Indices order = ascending_order(Span(spread.variances).first(rows.width));
  std::ranges::reverse(order);

  std::vector<Tier> tiers;
  Index size = 0;
  for (auto begin = order.begin(); begin != order.end();) {
    checkpoint();
    const double floor = size >= rows.count() ? 0 : spread.variances[*begin] / kTierRatio;
    auto end = std::partition_point(begin, order.end(),
                                    [&](Index f) { return spread.variances[f] >= floor; });
    Tier tier(rows, spread, {begin, end});
    // A tier that tells all rows apart does so for any subset, and may take in the smaller ones.
    if (tier.size() == rows.count() && end != order.end())
      tier = Tier(rows, spread, {begin, end = order.end()});
    size += tier.size();
    tiers.push_back(std::move(tier));
    begin = end;
  }

  RowBasis basis{Matrix(size, rows.width), Matrix(rows.count(), size), {}, {}};
  for (const Tier& tier : tiers) tier.write_to(basis);
  return basis;
}

}  // namespace ridgeleap
