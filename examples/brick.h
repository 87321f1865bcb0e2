// The arithmetic of the cg example, which knows nothing of communication.

#ifndef EXAMPLES_BRICK_H_
#define EXAMPLES_BRICK_H_

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace examples {

// One rank's part of the system A x = b on a cube of cells. A has 26 on its
// diagonal and -1 for each of a cell's 26 neighbours, and b is made from a
// known x. Each vector lies inside one layer of ghost cells.
class Brick {
 public:
  static constexpr int kLargestSize = 512;

  using Triple = std::array<int, 3>;

  // How many bricks lie along each axis if there are `count`; most along the
  // first.
  static Triple Arrange(int count);

  // Brick `index` of `count`, in a cube of `size` cells along each side.
  Brick(int size, int index, int count);

  const Triple& cells() const { return cells_; }

  // The search direction p, whose ghost cells MultiplyRim reads.
  std::span<double> direction() { return p_; }

  // Each function that returns a product gives this brick's share of it.

  // Sets x to zero, and the residual r and p to b. Returns r . r.
  double Restart();
  // Together they set q to A p, and return p . q.
  double MultiplyCore();
  double MultiplyRim();
  // Moves x by `alpha` times p. Returns the new r . r.
  double Descend(double alpha);
  // Sets p to r + `beta` p.
  void Turn(double beta);

  // How far x is from the known solution, at worst.
  double LargestError() const;

 private:
  // Cells count from 1 here, so that 0 is a ghost.
  size_t IndexOf(int i, int j, int k) const {
    return (static_cast<size_t>(i) * (cells_[1] + 2) + j) * (cells_[2] + 2) + k;
  }
  template <typename Visit>
  void ForEachRow(Visit visit) const;
  double SolutionAt(int i, int j, int k) const;
  double MultiplyRow(int i, int j, int first, int last);

  int size_;
  Triple origin_ = {};
  Triple cells_ = {};
  std::vector<double> b_, x_, r_, p_, q_;
};

}  // namespace examples

#endif  // EXAMPLES_BRICK_H_
