#include "examples/plate.h"

#include <utility>

namespace examples {

Band::Band(int size, int index, int count) : width_(size) {
  const size_t first_row = width_ * index / count;
  rows_ = width_ * (index + 1) / count - first_row;
  if (index > 0) inner_sides_.push_back(Side::kTop);
  if (index + 1 < count) inner_sides_.push_back(Side::kBottom);
  now_.resize((rows_ + 2) * width_);
  next_.resize(now_.size());
  // Uneven everywhere, so that a wrong or stale row anywhere shows in the
  // result.
  for (size_t row = 0; row < rows_; ++row) {
    for (size_t column = 1; column + 1 < width_; ++column) {
      Row(row + 1)[column] =
          static_cast<double>(((first_row + row) * 37 + column * 11) % 101);
    }
  }
}

void Band::Diffuse() {
  constexpr double kRate = 0.2;
  for (size_t row = 1; row <= rows_; ++row) {
    const double* const here = &now_[row * width_];
    const double* const above = here - width_;
    const double* const below = here + width_;
    double* const out = &next_[row * width_];
    for (size_t i = 1; i + 1 < width_; ++i) {
      out[i] = here[i] + kRate * (above[i] + below[i] + here[i - 1] +
                                  here[i + 1] - 4 * here[i]);
    }
  }
  std::swap(now_, next_);
}

}  // namespace examples
