#include "scoring/prediction_losses.hpp"

#include "base/parallel.hpp"
#include "base/tuning.hpp"

namespace ridgeleap {

Matrix prediction_losses(const Scoring& scoring, const HessianEigen& modes, const PenaltyPlan& plan,
                         const SpectralFilter& filter, Span rates, Span steps) {
  const ResidualForm& form = *scoring.form;
  const ConstView predictors = modes.vectors.cols_in(predictors_of(*scoring.reduced->model));
  const Matrix in_modes =
      plan.through_eigenvectors ? Matrix() : inner_products(form.rows, predictors);
  const ModalCoefficients ends(*scoring.reduced, modes);
  const Index count = scoring.targets();
  const Range axis{0, std::ssize(steps)};
  Matrix out(scoring.outputs(), std::ssize(rates) * axis.size());

  const auto score = [&](ConstView residual, ConstView phi, View sums) {
    Matrix weights = Matrix::unset(phi.rows * count, modes.size());
    Indices targets(weights.rows());
    for (Index i = 0; i < weights.rows(); ++i) {
      targets[i] = i % count;
      ends.blend(targets[i], residual.row(i / count), phi.row(i / count), weights.row(i));
    }
    Matrix predictions = Matrix::unset(weights.rows(), form.rows.rows());
    if (plan.through_eigenvectors) weights = product(weights, predictors);
    multiply(weights, plan.through_eigenvectors ? form.rows : in_modes, Form::kTransposed,
             predictions);
    Vector losses(targets.size());
    write_losses_of(scoring.loss, form, predictions, targets, losses);
    for (Index i = 0; i < weights.rows(); ++i)
      sums(scoring.output_of(targets[i]), i / count) += losses[i];
  };

  const Index pieces = divide_up(axis.size(), kStepsPerPredictionTask);
  const double flops = product_flops(out.cols() * count, modes.size(), form.rows.rows());
  parallel_for(std::ssize(rates) * pieces, flops, [&](Index task) {
    const Range own = axis.piece(task % pieces, pieces);
    Matrix residual = Matrix::unset(own.size(), modes.size());
    Matrix phi = Matrix::unset(own.size(), modes.size());
    filter.factors(modes.eigenvalues, rates[task / pieces], steps.subspan(own.begin, own.size()),
                   residual, phi);
    const Index first = task / pieces * axis.size() + own.begin;
    for_each_block({0, own.size()}, divide_up(kPredictionsPerProduct, count), [&](Range some) {
      score(residual.rows_in(some), phi.rows_in(some),
            out.cols_in({first + some.begin, first + some.end}));
    });
  });
  return out;
}

}  // namespace ridgeleap
