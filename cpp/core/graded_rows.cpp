#include "core/graded_rows.hpp"

#include "core/householder.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr double kTierRatio = 1e8;  // of variances

// Some features, longest first: in that order pivoted QR errs little beside each one's own size.
class Tier {
 public:
  Tier(const Rows& rows, const Spread& spread, std::span<const Index> features)
      : features_(features), vectors_(0, std::ssize(features)) {
    Matrix centred = Matrix::unset(rows.count(), vectors_.cols());
    Matrix row = Matrix::unset(1, rows.width);
    for (Index i = 0; i < rows.count(); ++i) {
      load_centred(rows, {i, i + 1}, {0, rows.width}, spread.centre, row);
      for (Index j = 0; j < centred.cols(); ++j) centred(i, j) = row(0, features[j]);
    }
    Vector mean;
    for (const Index f : features) {
      mean.push_back(spread.centre.mean(f));
      roundings_.push_back(spread.centre.rounding(f, spread.variances[f]));
    }
    factor(std::move(centred));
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

  void factor(Matrix centred) {
    const Index count = centred.rows();
    Indices samples;
    const Reflectors q = Reflectors::pivoted_qr(std::move(centred), samples);
    const Matrix directions = q.basis(std::min(q.size(), count - 1));
    Index rank = directions.rows();
    while (rank > 0 && std::abs(q.r(rank - 1, rank - 1)) <= noise_along(directions.row(rank - 1)))
      --rank;
    vectors_ = Matrix(directions.rows_in({0, rank}));
    coordinates_ = Matrix::unset(count, rank);
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < rank; ++j) coordinates_(samples[i], j) = q.r(j, i);
    }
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

  std::span<const Index> features_;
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
