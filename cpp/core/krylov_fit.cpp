#include "core/krylov_fit.hpp"

#include <random>
#include <ranges>

#include "core/centred_rows.hpp"
#include "core/krylov_error.hpp"
#include "core/lanczos.hpp"

namespace ridgeleap {

namespace {

constexpr double kLiftError = 1e4;  // of Ritz vectors, in roundings

// A = diag(√weights)·(X − 1·meanᵀ) with weights that sum to 1, so that AᵀA is the covariance.
class Weighted {
 public:
  Weighted(const Rows& rows, const Centre& centre) : centred_(rows, centre), roots_(rows.count()) {
    for (Index i = 0; i < rows.count(); ++i) roots_[i] = std::sqrt(rows.weight(i) / centre.weight);
  }

  Side side() const {
    return centred_.count() < centred_.width() ? Side::kSamples : Side::kFeatures;
  }
  Matrix weigh(Matrix samples) const {
    for (Index v = 0; v < samples.rows(); ++v) {
      for (Index i = 0; i < samples.cols(); ++i) samples(v, i) *= roots_[i];
    }
    return samples;
  }
  Matrix times(ConstView features) const { return weigh(centred_.times(features)); }
  Matrix transposed_times(ConstView samples) const {
    return centred_.transposed_times(weigh(Matrix(samples)));
  }

 private:
  CentredRows centred_;
  Vector roots_;
};

// A Krylov space whose seeds are some vectors of features and then some of samples.
class Space {
 public:
  Space(const std::shared_ptr<const Weighted>& a, Matrix feature_seeds,
        std::shared_ptr<const Matrix> sample_seeds)
      : features_(std::move(feature_seeds)),
        samples_(std::move(sample_seeds)),
        side_(a->side()),
        op_{[a](ConstView vectors) { return a->times(vectors); },
            [a](ConstView vectors) { return a->transposed_times(vectors); }} {
    if (side_ == Side::kSamples) std::swap(op_.first, op_.second);
    lanczos_ = std::make_unique<SharedLanczos>(
        op_, side_ == Side::kFeatures ? stacked(features_, op_.second(*samples_))
                                      : stacked(op_.second(features_), *samples_));
  }

  const Matrix& features() const { return features_; }
  std::shared_ptr<const Ritz> at_stage(Index stage) const { return lanczos_->at_stage(stage); }
  std::shared_ptr<const Ritz> sharpen(const Ritz& ritz) const {
    return std::make_shared<const Ritz>(side_ == Side::kFeatures
                                            ? sharpened(ritz, op_, *samples_, features_.rows())
                                            : sharpened(ritz, op_, features_, 0));
  }

 private:
  Matrix features_;
  std::shared_ptr<const Matrix> samples_;
  Side side_;
  Operator op_;
  std::unique_ptr<SharedLanczos> lanczos_;
};

struct KrylovSubspace : Subspace {
  std::shared_ptr<const Space> space;
  Index stage = 0;
  bool sharp = false;
};

// The sizes below which rounding may hide a direction, or invent one.
struct Resolution {
  double faintest;        // the least non-zero variance of a feature
  double mean_noise = 0;  // all that is left of the mean of centred features

  Resolution(const Spread& spread, Index width) : faintest(spread.faintest(width)) {
    for (Index j = 0; j < width; ++j)
      mean_noise += square(4 * spread.centre.rounding(j, spread.variances[j]));
    mean_noise = std::sqrt(mean_noise);
  }
};

// The seeds' coordinates in feature space. On the samples' side Ritz vector u stands for Aᵀu/√θ.
struct InFeatures {
  Vector variances;
  Matrix seeds;
  Vector scales;  // 1/√θ, or 0 for a null vector

  InFeatures(const Ritz& ritz, Side side, Index feature_seeds, Resolution resolution)
      : variances(ritz.size()), seeds(ritz.seeds), scales(ritz.size()) {
    // Null vectors that cannot be told from faint ones keep their covariances, which may be real.
    const bool clear = is_resolved(ritz, {0, 1, kInfinity}, resolution.faintest);
    const Index nulls = clear ? ritz.nulls : 0;
    for (Index j = 0; j < ritz.size(); ++j) {
      const bool null = j < nulls;
      variances[j] = null ? 0 : std::max(ritz.eigen.values[j], kEpsilon * ritz.largest());
      scales[j] = variances[j] > 0 ? 1 / std::sqrt(variances[j]) : 0;
      for (Index i = 0; i < seeds.rows(); ++i) {
        if (side == Side::kSamples) {
          seeds(i, j) *= i < feature_seeds ? scales[j] : std::sqrt(variances[j]);
        } else if (null && i >= feature_seeds) {
          seeds(i, j) = 0;
        }
      }
    }
    const auto null_mean = seeds.row(0).first(nulls);
    if (norm(null_mean) <= 16 * kEpsilon * kLiftError * norm(seeds.row(0)) + resolution.mean_noise)
      std::ranges::fill(null_mean, 0);
  }
};

Matrix side_by_side(ConstView left, ConstView right) {
  Matrix joined(right.rows, left.cols + right.cols);
  copy(left, joined);
  copy(right, joined.cols_in({left.cols, joined.cols()}));
  return joined;
}

// Projects through a few lifted basis vectors at a time, as all of them might not fit in memory.
Basis implicit_basis(std::function<Matrix(ConstView)> lift, Index size, Index width) {
  const auto project = [lift, size, width](const Rows& rows, const Centre& centre) {
    const CentredRows centred(rows, centre);
    const Matrix identity = Matrix::identity(size, size);
    Matrix out = Matrix::unset(size, rows.count());
    const Index batch = rows.sparse() != nullptr ? kGroup : std::max(kGroup, (1 << 22) / width);
    for (Index first = 0; first < size; first += batch) {
      const Range some{first, std::min(first + batch, size)};
      copy(centred.times(lift(identity.rows_in(some))), out.rows_in(some));
    }
    return out;
  };
  return {.lift = std::move(lift), .project = project, .implicit = true};
}

class KrylovFit final : public Fit {
 public:
  KrylovFit(const Rows& rows, Intercept intercept)
      : intercept_(intercept),
        width_(rows.width),
        spread_(spread_of(rows)),
        resolution_(spread_, width_) {
    require_resolved(spread_.centre, spread_.variances, {0, rows.columns()});
    a_ = std::make_shared<const Weighted>(rows, centre());
    mean_ = centre().means({0, width_});
    squared_mean_ = dot(mean_, mean_);
    Matrix targets = Matrix::unset(rows.targets.cols, rows.count());
    for (Index i = 0; i < rows.count(); ++i) {
      for (Index k = 0; k < targets.rows(); ++k) {
        targets(k, i) = (rows.targets(rows.position(i), k) - centre().shift[width_ + k]) -
                        centre().remainder[width_ + k];
      }
    }
    targets_ = std::make_shared<const Matrix>(a_->weigh(std::move(targets)));
    from_zero_ = std::make_shared<const Space>(a_, Matrix(as_row(mean_)), targets_);

    // The targets' space can miss the largest eigenvalue; a random vector's does not.
    std::mt19937_64 generator(rows.count());
    const auto random = std::make_shared<Matrix>(1, rows.count());
    for (double& value : random->row(0)) value = std::ldexp(generator() >> 11U, -53) - 0.5;
    for_limits_ = std::make_shared<const Space>(a_, Matrix(as_row(mean_)), random);
  }

  const Centre& centre() const override { return spread_.centre; }
  Index width() const override { return width_; }
  Scales scales() const override { return {0, for_limits_->at_stage(0)->largest(), squared_mean_}; }

  double largest_eigenvalue(double l2) const override {
    for (Index stage = 0;; ++stage) {
      const auto ritz = for_limits_->at_stage(stage);
      const InFeatures model(*ritz, a_->side(), 1, resolution_);
      Tridiagonal covariance{model.variances, Vector(ritz->size() + 1)};
      Vector mean = to_vector(model.seeds.row(0));
      covariance.diagonal.push_back(0);
      double unplaced = squared_mean_;  // rounding in the faint directions must not add to it
      for (double& part : std::views::reverse(mean)) {
        part = std::min(std::abs(part), std::sqrt(unplaced));
        unplaced = std::max(unplaced - square(part), 0.0);
      }
      mean.push_back(std::sqrt(unplaced));
      const double largest =
          ridgeleap::largest_eigenvalue(covariance, ritz->largest(), mean, intercept_, l2);
      if (ritz->residuals.rows() == 0 || has_settled(*ritz, model, largest, l2)) return largest;
    }
  }

  std::shared_ptr<const Subspace> subspace(
      const Demand& demand, const Start& start,
      std::shared_ptr<const Subspace> previous) const override {
    const auto* known = static_cast<const KrylovSubspace*>(previous.get());
    auto result = std::make_shared<KrylovSubspace>();
    result->space = known != nullptr ? known->space : space_from(start);
    result->stage = known != nullptr ? known->stage : 0;
    Vector tops;
    for (const Setting& setting : demand.hardest) tops.push_back(largest_eigenvalue(setting.l2));
    for (int setbacks = 0; setbacks <= 5; ++result->stage) {
      const auto ritz = result->space->at_stage(result->stage);
      ++setbacks;  // a Ritz value on its way to zero looks ill-conditioned for a few stages
      if (!std::ranges::all_of(demand.hardest, [&](const Setting& setting) {
            return is_resolved(*ritz, setting, resolution_.faintest);
          }))
        continue;
      if (!std::ranges::equal(demand.hardest, tops, [&](const Setting& setting, double top) {
            return has_converged(*ritz, a_->side(), setting, top);
          })) {
        setbacks = 0;
        continue;
      }
      const bool same = known != nullptr && known->stage == result->stage;
      if (same && (known->sharp || is_accurate(*known->model, demand))) return previous;
      result->sharp =
          same || !build(*result, ritz, start, 1e-13) || !is_accurate(*result->model, demand);
      if (!result->sharp || build(*result, result->space->sharpen(*ritz), start, 1e-11))
        return result;
    }
    throw OutOfReach("the data is too ill-conditioned for products with X alone");
  }

 private:
  // An eigenvalue errs by the square of its vector's residual. That vector is near the
  // covariance's top one, or else is (μ − S)⁻¹·mean with the top one safely below it.
  bool has_settled(const Ritz& ritz, const InFeatures& model, double largest, double l2) const {
    const double above_l2 = std::max(largest - l2, ritz.largest());
    const double negligible = std::max(1e-8 * ritz.largest(), kEpsilon * largest);
    const double top_residual = ritz.residual(ritz.size() - 1);
    const double gap = above_l2 - ritz.largest();
    if (top_residual > negligible && top_residual > gap / 4) return false;
    Vector vector(ritz.size());
    for (Index j = 0; j < ritz.size(); ++j) {
      const double distance = std::max(above_l2 - model.variances[j], 1e-9 * above_l2);
      vector[j] = ritz.seeds(0, j) * (above_l2 / distance);
    }
    const Matrix residual = inner_products(as_row(vector), ritz.residuals);
    return norm(residual.row(0)) <= norm(vector) * std::max(1e-8 * above_l2, negligible);
  }

  std::shared_ptr<const Space> space_from(const Start& start) const {
    bool moved = false;
    for (Index k = 0; k < start.rows(); ++k) moved = moved || norm(start.row(k).subspan(1)) > 0;
    if (!moved) return from_zero_;
    return std::make_shared<const Space>(
        a_, stacked(as_row(mean_), start.cols_in({1, start.cols()})), targets_);
  }

  // Whether the rounding of Lanczos's steps, a few times that of cross-products, does no harm.
  bool is_accurate(const Model& model, const Demand& demand) const {
    const auto least = std::ranges::upper_bound(model.variances, 0);
    if (least == model.variances.end()) return true;
    double blur = kInfinity;
    for (const Setting& setting : demand.hardest)
      blur = std::min(blur, setting.l2 + setting.blur());
    const double condition = model.variances.back() / (*least + blur);
    return condition <= kHarmlessCondition ||
           4 * condition <=
               trusted_condition(
                   centre(), model.target_variances,
                   left_by_ridge({model.variances, Vector(model.size())}, model.covariances,
                                 model.target_variances, blur + kEpsilon * *least),
                   width_);
  }

  // Fails where rounding has left the lifted Ritz vectors more than `skew` from orthonormal.
  bool build(KrylovSubspace& out, const std::shared_ptr<const Ritz>& ritz, const Start& start,
             double skew) const {
    const Matrix& features = out.space->features();
    const InFeatures inside(*ritz, a_->side(), features.rows(), resolution_);
    const auto lift_inside = [a = a_, ritz, scales = inside.scales](ConstView coordinates) {
      if (a->side() == Side::kFeatures) return ritz->combine(coordinates);
      Matrix scaled(coordinates);
      for (Index i = 0; i < scaled.rows(); ++i) {
        for (Index j = 0; j < scaled.cols(); ++j) scaled(i, j) *= scales[j];
      }
      return a->transposed_times(ritz->combine(scaled));
    };

    // On the samples' side the mean and the start reach outside the rows' span, where X is zero.
    Matrix rest = lift_inside(inside.seeds.rows_in({0, features.rows()}));
    auto outside = std::make_shared<Matrix>(0, width_);
    for (Index i = 0; i < rest.rows(); ++i) {
      const double length = norm(features.row(i));
      const Vector within = to_vector(rest.row(i));
      scale(rest.row(i), -1);
      add_scaled(rest.row(i), 1, features.row(i));
      if (std::abs(dot(within, rest.row(i))) > skew * square(length)) return false;
      // Lifting a faint direction magnifies rounding by the largest singular value over its own.
      double magnified = 0;
      for (Index j = 0; a_->side() == Side::kSamples && j < ritz->size(); ++j)
        magnified += square(inside.seeds(i, j) * inside.scales[j]) * ritz->largest();
      if (kEpsilon * std::sqrt(magnified) > 1e-9 * length) return false;
      if (i == 0 && norm(rest.row(i)) <= resolution_.mean_noise) continue;
      extend_basis(*outside, rest.row(i), kLiftError * length);
    }
    const Matrix seeds = side_by_side(inner_products(rest, *outside), inside.seeds);
    Vector variances(outside->rows());
    variances.insert(variances.end(), inside.variances.begin(), inside.variances.end());

    out.model = std::make_shared<const Model>(
        Model{intercept_, std::move(variances), to_vector(seeds.row(0)),
              Matrix(seeds.rows_in({features.rows(), seeds.rows()})),
              centre().means({width_, centre().columns()}),
              to_vector(Span(spread_.variances).subspan(width_))});
    const auto lift = [lift_inside, outside](ConstView coordinates) {
      Matrix weights = lift_inside(coordinates.cols_in({outside->rows(), coordinates.cols}));
      multiply(coordinates.cols_in({0, outside->rows()}), *outside, Form::kPlain, weights, 1, 1);
      return weights;
    };
    out.basis = implicit_basis(lift, seeds.cols(), width_);
    out.start = start_parameters(*out.model, start,
                                 features.rows() > 1 ? Matrix(seeds.rows_in({1, features.rows()}))
                                                     : Matrix(start.rows(), seeds.cols()));
    return true;
  }

  Intercept intercept_;
  Index width_;
  Spread spread_;
  Resolution resolution_;
  std::shared_ptr<const Weighted> a_;
  Vector mean_;
  double squared_mean_ = 0;
  std::shared_ptr<const Matrix> targets_;  // centred and weighted
  std::shared_ptr<const Space> from_zero_, for_limits_;
};

}  // namespace

std::shared_ptr<const Fit> krylov_fit(const Rows& rows, Intercept intercept) {
  return std::make_shared<KrylovFit>(rows, intercept);
}

}  // namespace ridgeleap
