// Losses that are sums over the rows of a form, for one penalty and finite step counts.
//
// Settings go through in panels of kPanel: their filter factors, the product with the form, and its
// norm, which is taken in registers. No prediction is stored, and a panel stays in the cache.
#pragma once

#include <optional>

#include "scoring/plan.hpp"
#include "spectral/hessian_eigen.hpp"

namespace ridgeleap {

class PanelScorer {
 public:
  // For about `settings` of them, none harder than `hardest`. `whole_steps` says that no step count
  // will be fractional.
  PanelScorer(const Scoring& scoring, const HessianEigen& modes, const PenaltyPlan& plan,
              const Setting& hardest, Index settings, bool whole_steps);

  // A row per output, with all the points at one stable rate and then at the next.
  Matrix evaluate(Span rates, const StepPoints& points) const;

 private:
  struct Panels;

  // Pearson's r needs three moments of the predictions: the squared norm of these rows' product
  // with them, and the products with the mean row and with each target's covariances.
  struct CorrelationTerms {
    ResidualForm centred;
    Matrix mean, covariances;
  };

  // The form whose columns multiply a target's panel.
  const ResidualForm& form() const { return in_modes_ ? *in_modes_ : *scoring_.form; }
  bool make_filter_forms(const PenaltyPlan& plan);
  void interpolate_filter(const Setting& hardest, bool whole_steps);
  void prepare_correlation(Index vectors);
  void add_losses(const Panels& panels, View out) const;
  void add_correlation_loss(Index target, const double* panel, double* sums) const;

  Scoring scoring_;
  const SpectralFilter* filter_;
  Vector eigenvalues_;  // at which the factors are needed
  ModalCoefficients ends_;
  Vector offsets_;  // per output

  // One of these three takes a panel to the residuals.
  Matrix to_predictors_;                    // the eigenvectors, and then the given form
  std::optional<ResidualForm> in_modes_;    // the form times the eigenvectors
  std::vector<ResidualForm> filter_forms_;  // one for each target, or one for all
  std::optional<CorrelationTerms> correlation_;
};

}  // namespace ridgeleap
