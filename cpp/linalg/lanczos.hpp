// The block Lanczos process, with a basis that is kept orthonormal to rounding.
//
// From b start vectors, the columns of S, k steps give an orthonormal basis V of the block Krylov
// space span{S, GS, …, Gᵏ⁻¹S}, and the next block V₊, with
//
//     GV = VT + V₊E,        T = VᵀGV.
//
// f(G)·S is then near V·f(T)·VᵀS for every f that is near a polynomial of degree below k on the
// spectrum of G. A vector that adds only rounding to the space is dropped, which narrows the block
// from then on. When none is left the space is invariant.
#pragma once

#include "linalg/ritz.hpp"

namespace ridgeleap {

// Pseudo-random entries in (−1, 1), the same for the same arguments on every platform.
Matrix random_matrix(Index rows, Index cols, Index seed);

// Copies share their vectors, and may grow apart.
class BlockLanczos {
 public:
  BlockLanczos(GramOperator op, ConstView start_block);

  // The space grows through a fixed series of sizes, its stages, so that each stage is the same to
  // the last bit whenever it is made.
  Index stages() const { return std::ssize(stages_); }
  // Throws KrylovLimit past the limits on size.
  void add_stage();

  // Its first vectors are the V of every stage so far.
  const VectorStore& basis() const { return basis_; }
  RitzPairs ritz_pairs(Index stage) const;

 private:
  struct Stage {
    Index steps;
    Range next_block;  // V₊, which follows V in the basis
  };

  Matrix orthogonalise_and_append(Matrix vectors, Span scales);
  void step();

  GramOperator op_;
  VectorStore basis_;
  Matrix start_block_;          // its coordinates in the basis
  std::vector<Matrix> images_;  // for each step, the coordinates of G times its block
  Range last_block_{};          // the last to have been multiplied by G
  double norm_;                 // the longest image so far, which estimates ‖G‖
  std::vector<Stage> stages_;
};

}  // namespace ridgeleap
