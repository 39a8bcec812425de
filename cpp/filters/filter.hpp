// What an optimiser does to an eigenvalue. A new optimiser is one more class beside this file.
//
// On a quadratic loss with Hessian 2M and minimiser θ*, T steps of any linear method from θ₀ give
//
//     θ_T = θ* + r(M)·(θ₀ − θ*)
//
// for a polynomial r with r(0) = 1. Along an eigenvector of M with eigenvalue μ, r(μ) is the
// residual factor, and φ(μ) = 1 − r(μ) the filter factor: the fraction of the way that is done.
//
// No solver or scorer changes for a new optimiser. docs/internals.md lists where users choose it.
#pragma once

#include <complex>
#include <optional>

#include "base/matrix.hpp"

namespace ridgeleap {

using Complex = std::complex<double>;

// A disc of complex μ, given by its diameter on the real axis.
struct Disc {
  double left, right;
};

// Step counts at which to evaluate a filter. Each lies on a branch (see `smooth_branches`), and for
// a filter that has branches the counts need not be whole.
struct StepPoints {
  Vector steps, branches;

  void add(double count, Index branch);
  // Repeats the last point up to a multiple of kGroup.
  void pad();
  Index size() const { return std::ssize(steps); }
};

// Writes a filter's factors in the layout that scoring multiplies: a panel, with a row of kPanel
// values for each eigenvalue. It serves one thread.
class PanelWriter {
 public:
  PanelWriter() = default;
  PanelWriter(const PanelWriter&) = delete;
  PanelWriter& operator=(const PanelWriter&) = delete;
  PanelWriter(PanelWriter&&) = delete;
  PanelWriter& operator=(PanelWriter&&) = delete;
  virtual ~PanelWriter() = default;

  // Announces that the points in `run` will be written, in order, at this stable rate.
  virtual void begin(double rate, Range run) = 0;
  // Writes r and φ for whole groups of points, one point to a column. `residual` may be null.
  virtual void write(Range points, double* residual, double* filter) = 0;
};

// One optimiser, with everything fixed but the learning rate and the step count. Step counts here
// are finite: a loop that converges does so to ridge regression, whatever its optimiser.
class SpectralFilter {
 public:
  SpectralFilter() = default;
  SpectralFilter(const SpectralFilter&) = delete;
  SpectralFilter& operator=(const SpectralFilter&) = delete;
  SpectralFilter(SpectralFilter&&) = delete;
  SpectralFilter& operator=(SpectralFilter&&) = delete;
  virtual ~SpectralFilter() = default;

  // r and φ, each with a row per step count and a column per eigenvalue. φ keeps its digits where
  // it is tiny. An unstable rate may overflow to infinity.
  virtual void factors(Span eigenvalues, double rate, Span steps, View residual,
                       View filter) const = 0;
  // About what `factors` costs for each eigenvalue.
  virtual double flops(Span steps) const = 0;
  // The loop is stable if rate·μ_max is below this.
  virtual double stability_bound() const = 0;
  // −r′(0), which is φ(μ)/μ at μ = 0.
  virtual double training_time(double rate, double steps) const = 0;
  // A lower bound on the ridge penalty that stopping acts like: |φ(μ)/μ| ≤ 1/implicit_l2, so
  // eigenvalues far below it need no digits of their own. It falls as the rate and steps grow.
  virtual double implicit_l2(double rate, double steps) const {
    return 1 / training_time(rate, std::max(steps, 1.0));
  }

  // The rest is optional. A shortcut runs only for a filter that declares what it assumes.

  // Whether r may be a wave across the spectrum that dies away as T grows. A short run can then be
  // harder to approximate than a long one.
  virtual bool oscillates() const { return true; }

  // A disc on which |r| ≤ exp(1) for this rate and step count, and for all smaller ones.
  virtual std::optional<Disc> bounded_on(double /*rate*/, double /*steps*/) const { return {}; }
  // φ at points of that disc, with all the points for one step count and then for the next. A
  // filter that declares a disc supplies this too.
  virtual std::vector<Complex> complex_filter_factors(std::span<const Complex> points, double rate,
                                                      Span steps) const;

  // The number of classes of step counts, or branches, on each of which r extends to an analytic
  // function of log T. Zero if it does not.
  virtual Index smooth_branches() const { return 0; }
  virtual Index branch_of(double /*steps*/) const { return 0; }
  // As `bounded_on`, for those extensions, which must be analytic in μ there too.
  virtual std::optional<Disc> branches_bounded_on(double /*rate*/, double /*steps*/) const {
    return {};
  }

  // For ascending eigenvalues. It keeps a view of both arguments. The default transposes `factors`.
  virtual std::unique_ptr<PanelWriter> panel_writer(Span eigenvalues,
                                                    const StepPoints& points) const;
};

// One run of the loop.
struct Setting {
  double l2, rate, steps;  // steps may be infinite
  const SpectralFilter* filter;

  bool converges() const { return steps == kInfinity; }
  double implicit_l2() const { return converges() ? 0 : filter->implicit_l2(rate, steps); }
  // The regularisation in all. It bounds how far the run magnifies an error in the covariance.
  double effective_l2() const { return l2 + implicit_l2(); }
  // As the filter's. At the limit the response is 1/μ, which is analytic right of zero.
  std::optional<Disc> bounded_on() const {
    return converges() ? Disc{0, kInfinity} : filter->bounded_on(rate, steps);
  }
};

}  // namespace ridgeleap
