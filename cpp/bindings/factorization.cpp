// Factored training data, and what can be asked of it without held-out rows.
#include "bindings/arrays.hpp"
#include "solvers/factorize.hpp"
#include "spectral/hessian_eigen.hpp"
#include "validation/refit.hpp"

namespace ridgeleap {

namespace {

// A setting's rate is past its stable limit. The caller finds and names the setting.
struct Unstable : std::runtime_error {
  Unstable() : std::runtime_error("a learning rate is unstable") {}
};

SolverOptions options_of(std::string_view intercept, bool standardize, bool needs_spectrum,
                         bool scores_summaries, Index tuned_targets,
                         std::shared_ptr<SharedReductions> reductions) {
  require(intercept == "free" || intercept == "penalised" || intercept == "none",
          "no such kind of intercept");
  const Intercept kind = intercept == "free"   ? Intercept::kFree
                         : intercept == "none" ? Intercept::kNone
                                               : Intercept::kPenalised;
  return {kind,          standardize,          needs_spectrum, scores_summaries,
          tuned_targets, std::move(reductions)};
}

Array largest_eigenvalues(const Factorization& factorization, const Array& l2) {
  Vector values = to_vector(as_span(l2));
  released([&] {
    for (double& value : values) {
      checkpoint();
      value = factorization.largest_eigenvalue(value);
    }
  });
  return to_array(values);
}

Array spectrum(const Factorization& factorization, double l2) {
  return to_array(released([&] {
    const ModelPointer complete = factorization.reduce({{0, factorization.n_targets()}}, nullptr);
    return HessianEigen(*complete->model, l2).eigenvalues;
  }));
}

py::tuple sketch(const Factorization& factorization, bool whole) {
  SpectrumSketch found = released([&] { return factorization.sketch(whole); });
  return py::make_tuple(to_array(found.variances), to_array(std::move(found.explained)),
                        found.squared_mean, found.cheap_l2);
}

py::object standardization(const Factorization& factorization) {
  const Standardization* found = factorization.standardization();
  if (found == nullptr) return py::none();
  return py::make_tuple(to_array(found->mean), to_array(found->scale));
}

// An unstable loop has no limit, so that is refused even if `allow_unstable`.
void require_stable(const Factorization& factorization, std::span<const Setting> settings,
                    bool allow_unstable) {
  double l2 = -1;
  double largest = 0;
  for (const Setting& setting : settings) {
    if (allow_unstable && !setting.converges()) continue;
    checkpoint();
    if (std::exchange(l2, setting.l2) != setting.l2) largest = factorization.largest_eigenvalue(l2);
    if (setting.rate >= setting.filter->stability_bound() / largest) throw Unstable();
  }
}

py::tuple coefficients(const Factorization& factorization, const Array& table,
                       const SpectralFilter& filter, const std::optional<Array>& initial,
                       bool allow_unstable) {
  std::vector<Setting> settings = to_settings(table, {&filter});
  const Start start = to_start(initial, factorization.n_features(), factorization.n_targets());
  Coefficients found = released([&] {
    require_stable(factorization, settings, allow_unstable);
    return Refit(factorization, start, std::move(settings), false, false).coefficients();
  });
  return py::make_tuple(to_array(std::move(found.coefficients)), to_array(found.intercepts));
}

}  // namespace

void register_factorization(py::module_& module) {
  py::register_local_exception<Unstable>(module, "Unstable", PyExc_ValueError);

  py::classh<SharedReductions>(module, "SharedReductions").def(py::init());
  py::classh<SolverOptions>(module, "SolverOptions")
      .def(py::init(&options_of), py::arg("intercept"), py::arg("standardize") = false,
           py::arg("needs_spectrum") = false, py::arg("scores_summaries") = false,
           py::arg("tuned_targets") = 0, py::arg("reductions") = py::none());

  py::classh<Factorization>(module, "Factorization")
      .def("largest_eigenvalues", largest_eigenvalues, py::arg("l2"))
      .def("spectrum", spectrum, py::arg("l2"))
      .def("sketch", sketch, py::arg("whole") = true)
      .def("standardization", standardization)
      .def("coefficients", coefficients, py::arg("settings"), py::arg("filter"), py::arg("start"),
           py::arg("allow_unstable"));

  module.def(
      "choose_solver",
      [](const Rows& rows, const SolverOptions& options) {
        const auto choose = [&] { return choose_solver(RowBlocks(rows), options); };
        return name_of(options.tuned_targets > 0 ? released(choose)
                                                 : choose());  // which may read X
      },
      py::arg("rows"), py::arg("options"));
  module.def(
      "factorize",
      [](const py::object& data, const SolverOptions& options) {
        const RowSet rows = to_row_set(data);
        return released([&] { return factorize(rows, options); });
      },
      py::arg("data"), py::arg("options"));
}

}  // namespace ridgeleap
