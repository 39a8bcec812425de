// The optimisers, and the curves that they follow on the training data.
#include "bindings/arrays.hpp"
#include "filters/gradient_descent.hpp"
#include "filters/momentum.hpp"
#include "filters/scheduled_descent.hpp"
#include "spectral/training_curves.hpp"
#include "validation/target_groups.hpp"

namespace ridgeleap {

namespace {

py::tuple factors(const SpectralFilter& filter, const Array& eigenvalues, const Array& rates,
                  const Array& steps) {
  const Span mu = as_span(eigenvalues);
  const Span etas = as_span(rates);
  const Span counts = as_span(steps);
  require(std::ranges::all_of(counts, [](double t) { return t >= 0 && t < kInfinity; }),
          "the step counts are not all finite");
  const Index size = std::ssize(mu);
  const Index rows = std::ssize(counts);
  Array residual({std::ssize(etas), rows, size});
  Array filtered({std::ssize(etas), rows, size});
  const View r{residual.mutable_data(), std::ssize(etas) * rows, size, size};
  const View phi{filtered.mutable_data(), r.rows, size, size};
  released([&] {
    const double flops = filter.flops(counts) * static_cast<double>(size * std::ssize(etas));
    parallel_for(std::ssize(etas), flops, [&](Index i) {
      const Range own{i * rows, (i + 1) * rows};
      filter.factors(mu, etas[i], counts, r.rows_in(own), phi.rows_in(own));
    });
  });
  return py::make_tuple(residual, filtered);
}

MomentumRule rule_of(double momentum, bool nesterov) {
  require(momentum >= 0 && momentum < 1, "the momentum is out of range");
  return {momentum, nesterov};
}

std::shared_ptr<Schedule> schedule_named(std::string_view name) {
  if (name == "cosine") return std::make_shared<CosineSchedule>();
  require(name == "linear", "no such schedule");
  return std::make_shared<LinearSchedule>();
}

std::shared_ptr<Schedule> schedule_listed(const Array& multipliers) {
  require(multipliers.size() > 0, "the schedule is empty");
  return std::make_shared<ListedSchedule>(as_span(multipliers));
}

double multiplier(const Schedule& schedule, Index step, Index steps) {
  require(step >= 0 && step < steps && steps <= schedule.length(), "the step is not in the run");
  double found = 0;
  schedule.fill(step, steps, {&found, 1});
  return found;
}

Array objectives(const Factorization& factorization, const Array& table,
                 const SpectralFilter& filter, const std::optional<Array>& initial) {
  const Start start = to_start(initial, factorization.n_features(), factorization.n_targets());
  const ModelRequest request{{0, factorization.n_targets()}, start, to_settings(table, {&filter})};
  Matrix out = Matrix::unset(std::ssize(request.extremes), request.targets.size());
  released([&] {
    const TargetGroups groups{out.cols(), factorization.targets_per_model(request)};
    groups.for_each([&](Index group) {
      const ModelPointer reduced = factorization.reduce(groups.request_of(group, request), nullptr);
      copy(objectives_at(*reduced, request.extremes), out.cols_in(groups[group]));
    });
  });
  return to_array(std::move(out));
}

Array traces(const Factorization& factorization, const Array& table, const SpectralFilter& filter) {
  const std::vector<Setting> settings = to_settings(table, {&filter});
  return to_array(released([&] {
    return degrees_of_freedom(*factorization.reduce({{0, 1}}, nullptr)->model, settings);
  }));
}

Array rate_limits(const SpectralFilter& filter, const Array& largest_eigenvalues) {
  Vector limits = to_vector(as_span(largest_eigenvalues));
  for (double& value : limits) value = filter.stability_bound() / value;
  return to_array(limits);
}

}  // namespace

void register_filters(py::module_& module) {
  using py::arg;
  py::classh<Schedule>(module, "Schedule")
      .def_static("named", schedule_named, arg("name"))
      .def_static("listed", schedule_listed, arg("multipliers"))
      .def("multiplier", multiplier, arg("step"), arg("steps"));

  py::classh<SpectralFilter>(module, "SpectralFilter")
      .def_property_readonly("stability_bound", &SpectralFilter::stability_bound)
      .def_property_readonly("oscillates", &SpectralFilter::oscillates)
      .def_property_readonly(
          "is_bounded_on_disc",
          [](const SpectralFilter& filter) { return filter.bounded_on(1, 1).has_value(); })
      .def("training_time", py::vectorize(&SpectralFilter::training_time), arg("rate"),
           arg("steps"))
      .def("implicit_l2", py::vectorize(&SpectralFilter::implicit_l2), arg("rate"), arg("steps"))
      .def("rate_limits", rate_limits, arg("largest_eigenvalues"))
      .def("factors", factors, arg("eigenvalues"), arg("rates"), arg("steps"));
  py::classh<GradientDescent, SpectralFilter>(module, "GradientDescent").def(py::init());
  py::classh<Momentum, SpectralFilter>(module, "Momentum")
      .def(py::init([](double momentum, bool nesterov) {
             return std::make_unique<Momentum>(rule_of(momentum, nesterov));
           }),
           arg("momentum"), arg("nesterov"));
  py::classh<ScheduledDescent, SpectralFilter>(module, "ScheduledDescent")
      .def(py::init([](std::shared_ptr<const Schedule> schedule, double momentum, bool nesterov) {
             return std::make_unique<ScheduledDescent>(std::move(schedule),
                                                       rule_of(momentum, nesterov));
           }),
           arg("schedule").none(false), arg("momentum"), arg("nesterov"));

  module.def("objectives", objectives, arg("factorization"), arg("settings"), arg("filter"),
             arg("start"));
  module.def("degrees_of_freedom", traces, arg("factorization"), arg("settings"), arg("filter"));
}

}  // namespace ridgeleap
