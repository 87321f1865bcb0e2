// The physics of the heat example, which knows nothing of communication.

#ifndef EXAMPLES_PLATE_H_
#define EXAMPLES_PLATE_H_

#include <cstddef>
#include <span>
#include <vector>

namespace examples {

// Some rows of a square plate whose surroundings are cold, between two halo
// rows.
class Band {
 public:
  static constexpr int kLargestSize = 16384;

  enum class Side { kTop, kBottom };

  // Band `index` of `count`, on a plate of `size` by `size` cells.
  Band(int size, int index, int count);

  size_t width() const { return width_; }
  std::span<const double> cells() const {
    return std::span(now_).subspan(width_, rows_ * width_);
  }

  // The sides at which another band follows.
  const std::vector<Side>& InnerSides() const { return inner_sides_; }

  // The band's own outermost row, and the place for its neighbour's.
  std::span<const double> Edge(Side side) {
    return Row(side == Side::kTop ? 1 : rows_);
  }
  std::span<double> Halo(Side side) {
    return Row(side == Side::kTop ? 0 : rows_ + 1);
  }

  // One time step.
  void Diffuse();

 private:
  std::span<double> Row(size_t row) {
    return std::span(now_).subspan(row * width_, width_);
  }

  size_t width_;
  size_t rows_;
  std::vector<Side> inner_sides_;
  std::vector<double> now_;
  std::vector<double> next_;
};

}  // namespace examples

#endif  // EXAMPLES_PLATE_H_
