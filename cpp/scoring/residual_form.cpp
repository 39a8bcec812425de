#include "scoring/residual_form.hpp"

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "linalg/householder.hpp"

namespace ridgeleap {

namespace {

// `projected` is in the model's coordinates, with the training mean at the origin. The residuals'
// variance comes from its factor, and their mean from one more row.
ResidualForm form_of(const CovarianceFactor& projected) {
  const Index size = projected.n_features;
  const Index height = projected.factor.rows();
  const Index targets = projected.targets().cols;
  ResidualForm form{Matrix(height + 1, size + 1), Matrix::unset(targets, height + 1),
                    projected.residual_variances};
  copy(projected.features(), form.rows);
  copy_transposed(projected.targets(), form.targets);
  for (Index j = 0; j < size; ++j) form.rows(height, j) = projected.centre.mean(j);
  form.rows(height, size) = 1;
  for (Index k = 0; k < targets; ++k) {
    const Span centred = form.targets.row(k).first(height);
    form.variances.push_back(form.offsets[k] + dot(centred, centred));
    form.targets(k, height) = projected.centre.mean(size + k);
  }
  return form;
}

}  // namespace

ResidualForm ResidualForm::select(const Indices& chosen) const {
  return {rows,
          reordered(targets, chosen),
          reordered(offsets, chosen),
          variances.empty() ? variances : reordered(variances, chosen),
          weights,
          upper};
}

// The rows below the triangle are zero, so what the targets have there goes to the offsets.
void make_triangular(ResidualForm& form) {
  const Index height = form.rows.rows();
  const Index size = form.rows.cols();
  PaddedBlock buffer(height, size + form.targets.rows());
  const View both = buffer.top(height);
  const View right = both.cols_in({size, both.cols});
  copy(form.rows, both);
  copy_transposed(form.targets, right);
  triangularise_block(both, size);

  const Range kept{0, std::min(height, size)};
  form.rows = Matrix(both.rows_in(kept).cols_in({0, size}));
  form.targets = transposed(right.rows_in(kept));
  form.upper = true;
  add_column_squares(form.offsets, right.rows_in({kept.end, height}));
}

void shorten(ResidualForm& form) {
  const Range centred{0, form.rows.rows() - 1};
  const Range mean{centred.end, centred.end + 1};
  ResidualForm part{Matrix(form.rows.rows_in(centred).cols_in({0, form.rows.cols() - 1})),
                    Matrix(form.targets.cols_in(centred)), std::move(form.offsets)};
  make_triangular(part);
  form.rows =
      stacked(side_by_side(part.rows, Matrix(part.rows.rows(), 1)), form.rows.rows_in(mean));
  form.targets = side_by_side(part.targets, form.targets.cols_in(mean));
  form.offsets = std::move(part.offsets);
}

ResidualForm moment_form(const Rows& rows, const Basis& basis) {
  const Matrix coordinates = basis.project(rows, *basis.centre);
  Matrix targets = Matrix::unset(rows.count(), rows.targets.cols);
  Vector weights;
  for (Index i = 0; i < rows.count(); ++i) {
    std::ranges::copy(rows.targets.row(rows.position(i)), targets.row(i).begin());
    if (!rows.weights.empty()) weights.push_back(rows.weight(i));
  }
  Rows projected = Rows::of(coordinates, targets, true);
  projected.weights = weights;
  return form_of(summarise(projected, nullptr));
}

ResidualForm moment_form(const CovarianceFactor& moments, Range chosen, const Basis& basis) {
  const Index height = moments.factor.rows();
  Vector distance(moments.n_features);
  for (Index j = 0; j < moments.n_features; ++j)
    distance[j] = moments.centre.minus(*basis.centre, j);
  const Matrix features = stacked(moments.features(), as_row(distance));
  const Matrix coordinates = basis.project(Rows::of(features), SplitMean(moments.n_features));

  const Index size = coordinates.rows();
  const Index targets = chosen.size();
  CovarianceFactor projected{
      SplitMean(size + targets), size, Matrix::unset(height, size + targets),
      to_vector(Span(moments.residual_variances).subspan(chosen.begin, targets))};
  copy_transposed(coordinates.cols_in({0, height}), projected.factor);
  copy(moments.targets().cols_in(chosen), projected.factor.cols_in({size, size + targets}));
  for (Index j = 0; j < size; ++j) projected.centre.remainder[j] = coordinates(j, height);
  for (Index k = 0; k < targets; ++k) {
    projected.centre.shift[size + k] = moments.centre.mean(moments.n_features + chosen.begin + k);
  }
  return form_of(projected);
}

// In the model's own basis the covariance's square root is diagonal.
ResidualForm training_form(const SpectralModel& model) {
  const Index size = model.size();
  ResidualForm form{Matrix(size + 1, size + 1),
                    Matrix(model.targets(), size + 1),
                    model.target_variances,
                    model.target_variances,
                    {},
                    true};
  for (Index j = 0; j < size; ++j) form.rows(j, j) = std::sqrt(model.variances[j]);
  form.rows(size, size) = 1;
  for (Index k = 0; k < model.targets(); ++k) {
    for (Index j = 0; j < size; ++j) {
      if (model.variances[j] > 0) form.targets(k, j) = model.covariances(k, j) / form.rows(j, j);
    }
    // Rounding can take this below zero, and the caller clamps the total.
    form.offsets[k] -= dot(form.targets.row(k), form.targets.row(k));
    form.targets(k, size) = model.target_means[k];
  }
  return form;
}

ResidualForm row_form(const Rows& rows, double total_weight, const Basis& basis) {
  const Matrix coordinates = basis.project(rows, *basis.centre);
  ResidualForm form{Matrix::unset(rows.count(), coordinates.rows() + 1),
                    Matrix::unset(rows.targets.cols, rows.count()), Vector(rows.targets.cols)};
  copy_transposed(coordinates, form.rows);
  for (Index i = 0; i < rows.count(); ++i) {
    const double weight = rows.weight(i) / total_weight;
    form.weights.push_back(weight);
    form.rows.row(i).back() = 1;
    require_below(form.rows.row(i), kLargestValue);
    require_below(rows.targets.row(rows.position(i)), kLargestValue);
    scale(form.rows.row(i), weight);
    for (Index k = 0; k < rows.targets.cols; ++k) {
      form.targets(k, i) = weight * rows.targets(rows.position(i), k);
    }
  }
  return form;
}

}  // namespace ridgeleap
