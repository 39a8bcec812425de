// Block Lanczos with full reorthogonalisation, for a positive semi-definite operator.
#pragma once

#include <functional>
#include <mutex>

#include "core/model.hpp"

namespace ridgeleap {

// Long vectors in slabs, so that growing moves nothing and copies share the storage.
class VectorStore {
 public:
  explicit VectorStore(Index length) : length_(length) {}

  Index size() const { return size_; }
  Index length() const { return length_; }
  // Makes the room that `append` fills. A copy must do so before it appends.
  void open_slab(Index capacity);
  void append(ConstView vectors);
  Matrix copy_of(Range range) const;
  // Combinations of the vectors from `first` to coefficients.cols.
  Matrix combine(ConstView coefficients, Index first = 0) const;
  // Takes the vectors from `first` on out of each row, and adds what it took to `coefficients`.
  void project_out(Index first, View rows, View coefficients) const;

 private:
  struct Slab {
    Range held;
    std::shared_ptr<Matrix> storage;
  };

  template <class Visit>
  void for_each_tile(Range vectors, Range entries, Visit visit) const;

  Index length_, size_ = 0;
  std::vector<Slab> slabs_;
};

// The eigenpairs of the operator projected on a Krylov space.
struct Ritz {
  Eigen eigen;
  Matrix seeds;      // their coordinates in the Ritz vectors
  Matrix residuals;  // column j holds the part of operator·(Ritz vector j) outside the space
  VectorStore basis;
  Index nulls = 0;  // leading pairs that lie in the operator's null space

  Index size() const { return std::ssize(eigen.values); }
  double largest() const { return size() > 0 ? eigen.values.back() : 0; }
  double residual(Index j) const;
  // Combinations of Ritz vectors.
  Matrix combine(ConstView coordinates) const {
    return basis.combine(product(coordinates, eigen.vectors));
  }
};

class Lanczos {
 public:
  using Operator = std::function<Matrix(ConstView)>;

  // The operator is second·first, where each is the other's transpose.
  Lanczos(Operator first, Operator second, ConstView seeds);

  // The space at a fixed series of growing sizes, so that answers do not depend on what was asked
  // before.
  const std::vector<std::shared_ptr<const Ritz>>& stages() const { return stages_; }
  // Throws OutOfReach past the limits on size.
  void add_stage();

 private:
  Matrix absorb(Matrix vectors, Span sizes);
  void step();
  Ritz ritz() const;
  bool is_null(const Ritz& ritz, Index j) const;

  Operator first_, second_;
  VectorStore basis_;
  Matrix seeds_;
  std::vector<Matrix> images_;  // coordinates of operator·(basis vectors), a matrix per step
  Index size_ = 0;              // vectors whose images are known
  Index previous_block_ = 0;
  double operator_norm_ = 0;
  std::vector<std::shared_ptr<const Ritz>> stages_;
};

// One space that many threads ask for stages.
class SharedLanczos {
 public:
  SharedLanczos(Lanczos::Operator first, Lanczos::Operator second, ConstView seeds)
      : latest_(std::make_shared<const Lanczos>(std::move(first), std::move(second), seeds)) {}

  std::shared_ptr<const Ritz> at_stage(Index stage);

 private:
  std::shared_ptr<const Lanczos> latest_;
  std::mutex mutex_;
};

}  // namespace ridgeleap
