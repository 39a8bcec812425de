#include "validation/leave_out/thin_svd.hpp"

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "linalg/householder.hpp"

namespace ridgeleap {

namespace {

// For rows whose `residuals` still hold ỹ.
void subtract_fit(ThinSvd& svd, Range rows) {
  multiply(svd.u.rows_in(rows), svd.targets, Form::kTransposed, svd.residuals.rows_in(rows), -1, 1);
  for (Index i = rows.begin; i < rows.end; ++i)
    svd.one_minus_leverage[i] = 1 - square(svd.ones[i]) - dot(svd.u.row(i), svd.u.row(i));
}

// Sets U = X̃VΣ⁻¹ and Uᵀỹ, and puts ỹ in `residuals`. Calls then(rows) while those are in the cache.
void project(ThinSvd& svd, const FoldedRows& data, const std::function<void(Range)>& then) {
  const Basis& basis = svd.reduced->basis;
  const Rows rows = to_working_features(basis.maps, {data.rows}).rows.value();
  Vector inverses = to_vector(svd.variances());
  for (double& value : inverses) value = 1 / std::sqrt(value);
  svd.targets = Matrix(svd.reduced->model->covariances.cols_in(svd.varying));
  scale_columns(svd.targets, inverses);

  const double flops =
      product_flops(rows.count(), rows.n_features, svd.u.cols() + kFlopsPerValueRead);
  parallel_blocks(rows.count(), kProjectedRows, flops, [&](Range some) {
    const Matrix coordinates = basis.project(rows.select(some), *basis.centre);
    copy_transposed(coordinates.rows_in(svd.varying), svd.u.rows_in(some));
    load_centred(rows, some, {rows.n_features, rows.columns()}, *basis.centre,
                 svd.residuals.rows_in(some));
    for (Index i = some.begin; i < some.end; ++i) {
      const double root = svd.ones[i] = std::sqrt(data.weights[i]);
      std::ranges::transform(svd.u.row(i), inverses, svd.u.row(i).begin(),
                             [root](double x, double inverse) { return x * root * inverse; });
      scale(svd.residuals.row(i), root);
    }
    then(some);
  });
}

// By the eigenvectors of each fold's block of C.
void rotate_folds(ThinSvd& svd, const FoldedRows& data) {
  const Index tested = data.bounds.back();
  if (tested == data.folds()) return;
  svd.rotations.resize(data.folds());
  const double flops = 2 * product_flops(tested, tested / data.folds(), svd.u.cols());
  parallel_for(data.folds(), flops, [&](Index fold) {
    const Range rows = data.rows_of(fold);
    if (rows.size() == 1) return;
    const View ones{&svd.ones[rows.begin], rows.size(), 1, 1};
    const View u = svd.u.rows_in(rows);
    Matrix block = Matrix::identity(rows.size(), rows.size());
    for (const View part : {ones, u}) multiply(part, part, Form::kTransposed, block, -1, 1);
    Eigen eigen = symmetric_eigen(block);
    for (const View part : {ones, u, svd.residuals.rows_in(rows)})
      copy(product(eigen.vectors, part), part);
    std::ranges::copy(eigen.values, &svd.one_minus_leverage[rows.begin]);
    svd.rotations[fold] = std::move(eigen.vectors);
  });
}

// The Householder QR of [u₀ U]. The columns of Q beyond those span the range of C, so that products
// with C can be taken from coordinates in them, with no subtraction.
class Orthonormalisation {
 public:
  // Replaces U by its columns of Q, and Uᵀỹ to match. The largest variances go first, which keeps
  // the errors of the small ones out of them. So do the heaviest rows, which keeps the errors in
  // each row in proportion to its weight.
  explicit Orthonormalisation(ThinSvd& svd) : place_(svd.ones.size()) {
    const Index count = svd.u.rows();
    const Index rank = svd.u.cols();
    const Indices lightest_first = ascending_order(svd.ones);
    for (Index i = 0; i < count; ++i) place_[lightest_first[i]] = count - 1 - i;
    Matrix columns = Matrix::unset(rank + 1, count);
    targets_ = Matrix::unset(svd.targets.rows(), count);
    for (Index i = 0; i < count; ++i) {
      columns(0, place_[i]) = svd.ones[i];
      for (Index j = 0; j < rank; ++j) columns(rank - j, place_[i]) = svd.u(i, j);
      for (Index k = 0; k < targets_.rows(); ++k) targets_(k, place_[i]) = svd.residuals(i, k);
    }
    q_ = Reflectors::qr(std::move(columns));
    q_.apply(Form::kTransposed, targets_);

    const Matrix basis = q_.basis(q_.size());
    double squares = 0;  // of R − I, which is the upper half of UᵀU − I
    for (Index j = 0; j < rank; ++j) {
      const Index column = rank - j;
      const bool exists = column < q_.size();  // a model may overstate the rank
      const double diagonal = exists ? q_.r(column, column) : 0;
      const double sign = std::copysign(1.0, diagonal);
      squares += square(std::abs(diagonal) - 1);
      for (Index i = 0; exists && i < column; ++i) squares += square(q_.r(i, column));
      for (Index i = 0; i < count; ++i) svd.u(i, j) = exists ? sign * basis(column, place_[i]) : 0;
      for (Index k = 0; k < targets_.rows(); ++k)
        svd.targets(k, j) = exists ? sign * targets_(k, column) : 0;
    }
    svd.orthogonality_loss = std::sqrt(2 * squares);
  }

  // Computes Cᵢᵢ and (Cỹ)ᵢ again for the rows of high leverage.
  void recompute_high_leverage(ThinSvd& svd, const FoldedRows& data) const {
    std::vector<std::pair<Index, Index>> high;  // fold and row
    for (Index fold = 0; fold < data.folds(); ++fold) {
      for (Index i = data.bounds[fold]; i < data.bounds[fold + 1]; ++i) {
        if (svd.one_minus_leverage[i] < 1 - kHighLeverage) high.emplace_back(fold, i);
      }
    }
    const Range outside{q_.size(), svd.u.rows()};
    const double rounding = svd.span_error();
    const double flops = 2 * product_flops(std::ssize(high), outside.end, q_.size());
    parallel_blocks(std::ssize(high), kProjectedRows, flops, [&](Range some) {
      Matrix units(some.size(), outside.end);
      for (Index h = 0; h < some.size(); ++h) {
        const auto [fold, i] = high[some.begin + h];
        const Range rows = data.rows_of(fold);
        for (Index j = rows.begin; j < rows.end; ++j) {
          units(h, place_[j]) =
              rows.size() == 1 ? 1 : svd.rotations[fold](i - rows.begin, j - rows.begin);
        }
      }
      if (outside.size() > 0) q_.apply(Form::kTransposed, units);
      for (Index h = 0; h < some.size(); ++h) {
        const Index i = high[some.begin + h].second;
        const auto part = units.cols_in(outside).row(h);
        if (norm(part) <= rounding) std::ranges::fill(part, 0);
        svd.one_minus_leverage[i] = dot(part, part);
        for (Index k = 0; k < targets_.rows(); ++k)
          svd.residuals(i, k) = dot(part, targets_.cols_in(outside).row(k));
      }
    });
  }

 private:
  Indices place_;  // of each row in the QR
  Reflectors q_;
  Matrix targets_;  // Qᵀỹ
};

}  // namespace

FoldedRows::FoldedRows(Rows all, Indices fold_bounds)
    : rows(std::move(all)),
      bounds(std::move(fold_bounds)),
      weights(rows.count()),
      fold_weights(bounds.size() - 1) {
  const double total = rows.total_weight({0, rows.count()});
  for (Index i = 0; i < rows.count(); ++i) weights[i] = rows.weight(i) / total;
  for (Index f = 0; f < folds(); ++f) fold_weights[f] = rows.total_weight(rows_of(f)) / total;
}

ThinSvd::ThinSvd(ModelPointer model, const FoldedRows& data, bool orthonormalise)
    : reduced(std::move(model)),
      varying{std::ranges::count(reduced->model->variances, 0.0), reduced->model->size()},
      u(Matrix::unset(data.rows.count(), varying.size())),
      ones(u.rows()),
      residuals(Matrix::unset(u.rows(), reduced->model->targets())),
      one_minus_leverage(u.rows()) {
  project(*this, data, [&](Range rows) {
    if (!orthonormalise) subtract_fit(*this, rows);
  });
  if (!orthonormalise) {
    rotate_folds(*this, data);
    return;
  }
  const Orthonormalisation qr(*this);
  subtract_fit(*this, {0, u.rows()});
  rotate_folds(*this, data);
  qr.recompute_high_leverage(*this, data);
}

double ThinSvd::span_error() const {
  return kSpanErrorMargin * (orthogonality_loss.value_or(0) + kLeastSpanError);
}

bool ThinSvd::has_high_leverage() const {
  return std::ranges::min(one_minus_leverage) < 1 - kHighLeverage;
}

}  // namespace ridgeleap
