// The choice of how to score. Every way gives the same losses, to the promised accuracy.
//
// A model has n modes, its form has h rows, there are K targets, and a penalty has C finite
// settings. The plain way multiplies the form by the eigenvectors, and then by each target's
// coefficients for a panel of settings at a time: hn² + CKhn for each penalty (panel_scorer). A
// loss without a fused kernel comes from the predictions themselves (prediction_losses).
//
// Each shortcut is traced and switched off by its name, and most have a file of that name.
//
//   Shortcut               What it saves              Taken for
//   through eigenvectors   hn² becomes CKn²           few settings and targets
//   triangular form        half of CKhn               MSE or Pearson; many settings
//   filter form            blending for each target   MSE or MAE at K = 1; MSE at C ≥ 4n
//   pooled form            CKhn becomes (K + C)n²     the mean MSE of several targets
//   filter interpolation   n falls to O(log)          MSE in those forms; a filter with a disc
//   step interpolation     C falls to O(log T)        MSE or Pearson; a dense axis; smooth branches
//   pooled targets         K falls to 2n              the mean MSE of K > 8n targets
//
// At infinite steps the plain way is one product of the form with the ridge solutions: Khn for each
// penalty (limit_losses).
//
//   ridge path             that becomes Kn, after     MSE or Pearson; a free intercept; many
//                          Kn² once                   targets and penalties
//
// The functions here say which shortcuts would pay and are not switched off. One that can lose
// accuracy checks that for itself, and steps back if it must.
#pragma once

#include "scoring/grid.hpp"
#include "scoring/loss.hpp"

namespace ridgeleap {

// For the finite settings of one penalty.
struct PenaltyPlan {
  bool through_eigenvectors = false;
  bool pooled_form = false;
  bool filter_forms = false;
  bool filter_interpolation = false;
};

// `hardest` has the largest rate and step count of `rates` times `steps` settings.
PenaltyPlan plan_penalty(const Scoring& scoring, const Setting& hardest, Index rates, Span steps);

// For a form that will multiply this many vectors.
bool pays_to_triangularise(const ResidualForm& form, Index vectors);
// For a form of moments, before a grid that has this many settings for each target.
bool pays_to_shorten(const ResidualForm& form, Index settings);

// For a grid with finite steps, if pooling would leave `pooled` targets.
bool pays_to_pool_targets(const Scoring& scoring, Index penalties, Index pooled);
// `prepared` says that an earlier grid has paid for the part that all targets share.
bool pays_to_use_ridge_path(const Scoring& scoring, Index penalties, bool prepared);

}  // namespace ridgeleap
