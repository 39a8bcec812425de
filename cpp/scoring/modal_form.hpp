// One penalty's modes, and a form's rows in their basis. These cost O(n²) and O(n³), where a few
// more step counts at the same penalty cost O(n) or O(n²). So the last few are kept for the small
// grids with which a search narrows in.
#pragma once

#include "base/lazy.hpp"
#include "scoring/residual_form.hpp"
#include "spectral/hessian_eigen.hpp"

namespace ridgeleap {

// May be shared between threads.
class ModalForm {
 public:
  ModalForm(const SpectralModel& model, double l2)
      : modes_(model, l2), predictors_(modes_.vectors.cols_in(predictors_of(model))) {}

  const HessianEigen& modes() const { return modes_; }
  // The part of each mode that a form's rows multiply.
  ConstView predictors() const { return predictors_; }
  // A column for each mode. `form` has the same rows in every call.
  const Matrix& rows_of(const ResidualForm& form) const;

 private:
  HessianEigen modes_;
  ConstView predictors_;
  Lazy<Matrix> rows_;
};

// For one model and one form, with any of their targets.
class RecentModalForms {
 public:
  // Makes room for the penalties of the next grid, if they are few and the model is not huge.
  void expect(Span l2, Index model_size);
  // May be called by several threads at once.
  std::shared_ptr<const ModalForm> at(const SpectralModel& model, double l2) const;

 private:
  struct Kept {
    explicit Kept(double penalty) : l2(penalty) {}
    double l2;
    Lazy<std::shared_ptr<const ModalForm>> form;
  };

  std::vector<std::shared_ptr<const Kept>> kept_;  // the latest last
};

}  // namespace ridgeleap
