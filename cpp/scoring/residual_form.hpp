// Rows to be scored, in a model's coordinates.
#pragma once

#include "data/covariance_factor.hpp"
#include "spectral/model.hpp"

namespace ridgeleap {

// For predictors p = (coordinates, level), target k's residuals are rows·p − targets[k].
//
// In a form of moments the mean squared error is ‖residuals‖² + offsets[k]. As a sum of squares it
// cannot cancel, which expanding the square would. The last row gives the residuals' mean, and the
// others, a square root of the rows' covariance, give their variance.
//
// In a form of rows each is a held-out row times its weight, so the mean absolute error is the
// residuals' 1-norm.
struct ResidualForm {
  Matrix rows;
  Matrix targets;  // a row per target
  Vector offsets;
  Vector variances{};  // of the targets, in a form of moments
  Vector weights{};    // of the rows, in a form of rows
  bool upper = false;  // the rows are zero below the diagonal

  ResidualForm select(const Indices& chosen) const;
};

// Forms of moments, with up to about twice as many rows as there are features.
ResidualForm moment_form(const Rows& rows, const Basis& basis);
ResidualForm moment_form(const CovarianceFactor& summary, Range targets, const Basis& basis);
ResidualForm training_form(const SpectralModel& model);

// For some rows out of a set that weighs `total_weight`.
ResidualForm row_form(const Rows& rows, double total_weight, const Basis& basis);

// Rotates the rows into an upper triangle by QR, which halves the work of a product with them. It
// keeps the sums of squares, but no row gives the mean afterwards.
void make_triangular(ResidualForm& form);

// The same for all rows of a form of moments but the mean's, which leaves one for each column.
void shorten(ResidualForm& form);

}  // namespace ridgeleap
