#include "scoring/modal_form.hpp"

#include "base/trace.hpp"
#include "base/tuning.hpp"

namespace ridgeleap {

const Matrix& ModalForm::rows_of(const ResidualForm& form) const {
  return rows_.get([&] { return inner_products(form.rows, predictors_); });
}

void RecentModalForms::expect(Span l2, Index model_size) {
  if (std::ssize(l2) > kKeptPenalties || model_size > kLargestKeptModes) return;
  for (const double penalty : l2) {
    const auto found = std::ranges::find(kept_, penalty, &Kept::l2);
    if (found != kept_.end() && take_shortcut("kept modes")) {
      std::rotate(found, found + 1, kept_.end());
    } else if (!is_switched_off("kept modes")) {
      kept_.push_back(std::make_shared<const Kept>(penalty));
    }
  }
  kept_.erase(kept_.begin(), kept_.end() - std::min(std::ssize(kept_), kKeptPenalties));
}

std::shared_ptr<const ModalForm> RecentModalForms::at(const SpectralModel& model, double l2) const {
  const auto make = [&] { return std::make_shared<const ModalForm>(model, l2); };
  const auto found = std::ranges::find(kept_, l2, &Kept::l2);
  return found == kept_.end() ? make() : (*found)->form.get(make);
}

}  // namespace ridgeleap
