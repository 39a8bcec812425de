// Factored training data, and what can be asked of it without validation rows.
#include "bindings/arrays.hpp"
#include "core/folds.hpp"
#include "core/krylov_fit.hpp"
#include "core/modes.hpp"
#include "core/weights.hpp"

namespace ridgeleap {

namespace {

FitOptions options_of(std::string_view intercept, double smallest_l2, double most_steps,
                      const std::optional<Array>& origin, const std::optional<Array>& noise) {
  return {to_intercept(intercept),
          {smallest_l2, most_steps},
          origin ? to_vector(as_span(*origin)) : Vector(),
          noise ? to_vector(as_span(*noise)) : Vector()};
}

template <class Data>
std::shared_ptr<const Fit> fit_dense(const Data& data, const FitOptions& options) {
  require_fitting(options, data.width);
  return released([&] { return dense_fit(data, options); });
}

py::tuple fit_holdout(const Rows& rows, const Rows& held_out, const RowSpace* space,
                      bool summarised, const FitOptions& options) {
  require_fitting(options, rows.width);
  if (space != nullptr) require_projectable(held_out, *space);
  const Index width = space != nullptr ? space->size() : held_out.width;
  require_alike(rows, width, width + held_out.targets.cols);
  Fold fold = released([&] { return holdout(rows, held_out, space, summarised, options); });
  auto fit = fold.fit;
  return py::make_tuple(std::move(fold), std::move(fit));
}

py::tuple fit_partition(const Rows& rows, const std::vector<ArrayOf<Index>>& listed,
                        const FitOptions& options) {
  require_fitting(options, rows.width);
  require(listed.size() > 1, "a partition has at least two parts");
  std::vector<Indices> parts;
  parts.reserve(listed.size());
  for (const auto& part : listed) parts.push_back(to_indices(part, rows.count()));
  Folds result = released([&] { return partition(rows, parts, options); });
  return py::make_tuple(std::move(result.folds), result.whole);
}

Array rate_limits(const Fit& fit, const Array& l2) {
  Vector limits = to_vector(as_span(l2));
  released([&] {
    for_each_block({0, std::ssize(limits)}, 64, [&](Range some) {
      for (Index i = some.begin; i < some.end; ++i)
        limits[i] = 1 / fit.largest_eigenvalue(limits[i]);
    });
  });
  return to_array(limits);
}

Array spectrum(const Fit& fit, double l2) {
  return to_array(
      released([&] { return Modes(*fit.subspace({}, {}, nullptr)->model, l2).eigenvalues; }));
}

// Returns the position of the first unstable setting instead, unless those are allowed.
py::object weights(const Fit& fit, const Array& table, const std::optional<Array>& initial,
                   bool allow_unstable) {
  const Demand demand{to_settings(table)};
  const Start start = to_start(initial, fit);
  Index unstable = -1;
  Weights result = released([&]() -> Weights {
    double l2 = -1;
    double limit = 0;
    for (Index i = 0; i < std::ssize(demand.hardest); ++i) {
      const Setting& setting = demand.hardest[i];
      if (allow_unstable && !setting.converges()) continue;
      if (std::exchange(l2, setting.l2) != setting.l2) {
        checkpoint();
        limit = 1 / fit.largest_eigenvalue(l2);
      }
      if (setting.rate >= limit) {
        unstable = i;
        return {};
      }
    }
    return weights_for(*fit.subspace(demand, start, nullptr), demand.hardest, false);
  });
  if (unstable >= 0) return py::int_(unstable);
  return py::make_tuple(to_array(std::move(result.coefficients)), to_array(result.intercepts));
}

}  // namespace

void register_fits(py::module_& module) {
  py::classh<FitOptions>(module, "FitOptions").def(py::init(&options_of));

  py::classh<Fit>(module, "Fit")
      .def("rate_limits", rate_limits)
      .def("spectrum", spectrum)
      .def("weights", weights)
      .def("scales", [](const Fit& fit) {
        const Scales scales = released([&] { return fit.scales(); });
        return py::make_tuple(scales.smallest, scales.largest, scales.squared_mean);
      });

  py::classh<Fold>(module, "Fold")
      .def(py::init([](std::shared_ptr<const Fit> fit, const Rows& rows) {
             require_alike(rows, fit->width(), fit->centre().columns());
             return Fold{std::move(fit), {rows, nullptr}};
           }),
           py::arg("fit").none(false), py::arg("held_out"))
      .def(py::init([](std::shared_ptr<const Fit> fit, const Moments& moments) {
             require(
                 moments.width == fit->width() && moments.factor.cols() == fit->centre().columns(),
                 "the held-out moments have other columns");
             return Fold{std::move(fit), {std::nullopt, std::make_shared<const Moments>(moments)}};
           }),
           py::arg("fit").none(false), py::arg("held_out"))
      .def_readonly("fit", &Fold::fit);

  module.def("dense_fit", fit_dense<Rows>);
  module.def("dense_fit", fit_dense<Moments>);
  module.def("holdout", fit_holdout);
  module.def("partition", fit_partition);
  module.def("krylov_fit", [](const Rows& rows, std::string_view name) {
    const Intercept intercept = to_intercept(name);
    return released([&] { return krylov_fit(rows, intercept); });
  });
}

}  // namespace ridgeleap
