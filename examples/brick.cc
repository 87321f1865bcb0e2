#include "examples/brick.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace examples {

Brick::Triple Brick::Arrange(int count) {
  Triple bricks = {1, 1, 1};
  for (int factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) {
      *std::ranges::min_element(bricks) *= factor;
    }
  }
  std::ranges::sort(bricks, std::greater());
  return bricks;
}

template <typename Visit>
void Brick::ForEachRow(Visit visit) const {
  for (int i = 1; i <= cells_[0]; ++i) {
    for (int j = 1; j <= cells_[1]; ++j) visit(i, j);
  }
}

Brick::Brick(int size, int index, int count) : size_(size) {
  const Triple bricks = Arrange(count);
  for (int axis = 2; axis >= 0; --axis) {
    const int place = index % bricks[axis];
    origin_[axis] = size * place / bricks[axis];
    cells_[axis] = size * (place + 1) / bricks[axis] - origin_[axis];
    index /= bricks[axis];
  }
  for (std::vector<double>* vector : {&b_, &x_, &r_, &p_, &q_}) {
    vector->resize(IndexOf(cells_[0] + 2, 0, 0));
  }
  // From the formula alone, so that a wrong ghost cell shows in the solution.
  ForEachRow([&](int i, int j) {
    for (int k = 1; k <= cells_[2]; ++k) {
      double& b = b_[IndexOf(i, j, k)] = 27 * SolutionAt(i, j, k);
      for (int n = 0; n < 27; ++n) {
        b -= SolutionAt(i + n / 9 - 1, j + n / 3 % 3 - 1, k + n % 3 - 1);
      }
    }
  });
}

double Brick::SolutionAt(int i, int j, int k) const {
  i += origin_[0];
  j += origin_[1];
  k += origin_[2];
  if (std::min({i, j, k}) < 1 || std::max({i, j, k}) > size_) return 0;
  return 1 + (i * 37 + j * 11 + k * 53) % 101 / 101.0;
}

double Brick::Restart() {
  std::ranges::fill(x_, 0);
  p_ = r_ = b_;
  return std::inner_product(r_.begin(), r_.end(), r_.begin(), 0.0);
}

double Brick::MultiplyRow(int i, int j, int first, int last) {
  std::array<const double*, 9> rows = {};
  for (int n = 0; n < 9; ++n) {
    rows[n] = &p_[IndexOf(i + n / 3 - 1, j + n % 3 - 1, 0)];
  }
  const auto sum_across = [&](int k) {
    return rows[0][k] + rows[1][k] + rows[2][k] + rows[3][k] + rows[4][k] +
           rows[5][k] + rows[6][k] + rows[7][k] + rows[8][k];
  };
  const double* const p = rows[4];
  double* const q = &q_[IndexOf(i, j, 0)];
  double before = sum_across(first - 1);
  double here = sum_across(first);
  double product = 0;
  for (int k = first; k <= last; ++k) {
    const double after = sum_across(k + 1);
    q[k] = 27 * p[k] - (before + here + after);
    product += p[k] * q[k];
    before = here;
    here = after;
  }
  return product;
}

double Brick::MultiplyCore() {
  double product = 0;
  for (int i = 2; i < cells_[0]; ++i) {
    for (int j = 2; j < cells_[1]; ++j) {
      product += MultiplyRow(i, j, 2, cells_[2] - 1);
    }
  }
  return product;
}

double Brick::MultiplyRim() {
  double product = 0;
  const int last = cells_[2];
  ForEachRow([&](int i, int j) {
    if (i == 1 || i == cells_[0] || j == 1 || j == cells_[1] || last == 1) {
      product += MultiplyRow(i, j, 1, last);
    } else {
      product += MultiplyRow(i, j, 1, 1) + MultiplyRow(i, j, last, last);
    }
  });
  return product;
}

double Brick::Descend(double alpha) {
  double product = 0;
  ForEachRow([&](int i, int j) {
    double row = 0;
    for (size_t n = IndexOf(i, j, 1); n <= IndexOf(i, j, cells_[2]); ++n) {
      x_[n] += alpha * p_[n];
      r_[n] -= alpha * q_[n];
      row += r_[n] * r_[n];
    }
    product += row;
  });
  return product;
}

void Brick::Turn(double beta) {
  ForEachRow([&](int i, int j) {
    for (size_t n = IndexOf(i, j, 1); n <= IndexOf(i, j, cells_[2]); ++n) {
      p_[n] = r_[n] + beta * p_[n];
    }
  });
}

double Brick::LargestError() const {
  double largest = 0;
  ForEachRow([&](int i, int j) {
    for (int k = 1; k <= cells_[2]; ++k) {
      largest = std::max(largest,
                         std::abs(x_[IndexOf(i, j, k)] - SolutionAt(i, j, k)));
    }
  });
  return largest;
}

}  // namespace examples
