// Plain C++ with a fixed order of operations, so that every processor finds
// the same coefficients and writes the same frames.

#include "pcomm/codec/internal/fit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"

namespace pcomm::codec::internal {
namespace {

constexpr size_t kSamples = 96;
// How many elements to look at in search of kSamples that change.
constexpr size_t kMaxProbes = 8 * kSamples;
// Fewer than this would fit the sample rather than the message.
constexpr size_t kSamplesPerCoefficient = 3;

// Multiples of the golden ratio spread evenly and fall in with no stride that
// the data may have, such as x, y, z or the rows of a grid.
size_t ProbeIndex(size_t probe, size_t count) {
  if (count <= kSamples) return probe;
  return uint64_t{static_cast<uint32_t>(probe * 0x9E3779B9)} * count >> 32;
}

template <typename T>
Model FitIntegers(Bytes message, Past past) {
  const size_t count = message.size() / sizeof(T);
  const size_t max_order = std::min(past.size(), kMaxIntegerOrder);
  std::array<size_t, kMaxIntegerOrder + 1> bits = {};
  for (size_t probe = 0; probe < std::min(count, kSamples); ++probe) {
    const size_t i = ProbeIndex(probe, count);
    // The error at order k is the k-th backward difference.
    std::array<T, kMaxIntegerOrder + 1> x = {Read<T>(message.data(), i)};
    for (size_t j = 0; j < max_order; ++j) x[j + 1] = Read<T>(past[j], i);
    for (size_t order = 0; order <= max_order; ++order) {
      const T magnitude = std::min<T>(x[0], -x[0]);
      bits[order] += std::bit_width(magnitude) + (magnitude != 0);
      for (size_t j = 0; j < kMaxIntegerOrder; ++j) x[j] -= x[j + 1];
    }
  }
  // A tie goes to order 1, which suits changes that the sample missed.
  size_t best = 1;
  for (size_t order = 0; order <= max_order; ++order) {
    if (bits[order] < bits[best]) best = order;
  }
  return {.order = best};
}

using Column = std::array<double, kSamples>;

// A least-squares problem with one row for each sample. Unused rows are zero.
struct Problem {
  size_t rows = 0;
  // What the coefficients multiply: x1, x1 - x2, x1 - x3, ...
  std::array<Column, kMaxFloatOrder> terms = {};
  // What they should add up to: x - x1.
  Column target = {};
  // The error below which x is as good as exact.
  Column precision = {};
  // The size of a break in the element's past, or zero if it is smooth.
  Column jump = {};
};

// A double's bits, read as an integer, grow as its logarithm does.
constexpr int kLogShift = 44;
constexpr int64_t kLogUnitsPerBit = 1 << (52 - kLogShift);
int64_t RoughLog(double positive) {
  return static_cast<int64_t>(std::bit_cast<uint64_t>(positive) << 1 >>
                              (kLogShift + 1));
}
double RoughExp(int64_t log) { return std::bit_cast<double>(log << kLogShift); }

double Dot(const Column& a, const Column& b) {
  // Independent sums let the compiler vectorise without reordering anything.
  std::array<double, 8> sum = {};
  for (size_t i = 0; i < kSamples; i += sum.size()) {
#pragma GCC unroll 8
    for (size_t k = 0; k < 8; ++k) sum[k] += a[i + k] * b[i + k];
  }
  return ((sum[0] + sum[2]) + (sum[4] + sum[6])) +
         ((sum[1] + sum[3]) + (sum[5] + sum[7]));
}

void SubtractMultiple(Column& __restrict from, double factor,
                      const Column& __restrict column) {
  for (size_t i = 0; i < kSamples; ++i) from[i] -= factor * column[i];
}

// A step that dwarfs all the others, or two if the element went and came back.
template <typename T>
double JumpIn(Past past, size_t i) {
  constexpr double kDwarfs = 16;
  std::array<double, kMaxFloatOrder - 1> steps = {};
  double largest = 0;
  for (size_t j = 1; j < past.size(); ++j) {
    steps[j - 1] = std::abs(Read<T>(past[j], i) - Read<T>(past[j - 1], i));
    largest = std::max(largest, steps[j - 1]);
  }
  size_t large = 0;
  for (const double step : steps) large += step > largest / kDwarfs;
  return large <= 2 && 2 * large < past.size() - 1 ? largest : 0;
}

// Takes the elements that are finite and that the coefficients apply to.
template <typename T>
void Sample(Bytes message, Past past, Problem& problem) {
  const size_t count = message.size() / sizeof(T);
  const size_t probes = std::min(count, kMaxProbes);
  for (size_t probe = 0; probe < probes && problem.rows < kSamples; ++probe) {
    const size_t i = ProbeIndex(probe, count);
    const double x = Read<T>(message.data(), i);
    const double x1 = Read<T>(past[0], i);
    if (x1 == Read<T>(past[1], i)) continue;
    double total = x;
    for (const uint8_t* earlier : past) total += Read<T>(earlier, i);
    if (!std::isfinite(total)) continue;

    const size_t row = problem.rows++;
    problem.terms[0][row] = x1;
    for (size_t j = 1; j < past.size(); ++j) {
      problem.terms[j][row] = x1 - Read<T>(past[j], i);
    }
    problem.target[row] = x - x1;
    problem.jump[row] = JumpIn<T>(past, i);
    problem.precision[row] =
        (std::abs(x) + std::abs(x1)) * (std::numeric_limits<T>::epsilon() / 4) +
        std::numeric_limits<double>::min();
  }
}

// Bits grow with the logarithm of an error, not its square. Dividing each row
// by its error under the prior keeps a few large ones, such as atoms that wrap
// around a periodic box, from spoiling the fit for the rest. A jump counts as
// an error too, as it may lie further back than the prior looks.
template <typename T>
void Weigh(const Model& prior, Problem& problem) {
  Column error = problem.target;
  for (size_t j = 0; j < prior.order; ++j) {
    SubtractMultiple(error, Read<T>(prior.coefficients.data(), j),
                     problem.terms[j]);
  }
  int64_t log_sum = 0;
  for (size_t i = 0; i < problem.rows; ++i) {
    error[i] = std::abs(error[i]) + problem.precision[i];
    log_sum += RoughLog(error[i]);
  }
  const double typical = RoughExp(log_sum / static_cast<int64_t>(problem.rows));
  Column weight;
  for (size_t i = 0; i < kSamples; ++i) {
    weight[i] = 1 / (error[i] + typical + problem.jump[i]);
  }
  const auto scale = [&](Column& column) {
    for (size_t i = 0; i < kSamples; ++i) column[i] *= weight[i];
  };
  for (Column& term : problem.terms) scale(term);
  scale(problem.target);
  scale(problem.precision);
}

// The bits that the remaining errors would take, up to a constant.
int64_t Cost(const Problem& problem) {
  int64_t cost = 0;
  for (size_t i = 0; i < kSamples; ++i) {
    cost += RoughLog(std::abs(problem.target[i]) + problem.precision[i]);
  }
  return cost;
}

// Modified Gram-Schmidt. The terms are too nearly dependent for the normal
// equations, and this way each order's errors appear in turn at no extra cost.
template <typename T>
Model Solve(Problem& problem, size_t max_order, int64_t cost_per_order) {
  // A term with less than this share of its square left adds only rounding.
  constexpr double kDependent = 1e-30;
  std::array<double, kMaxFloatOrder> original, solution = {};
  std::array<std::array<double, kMaxFloatOrder>, kMaxFloatOrder> upper = {};
  for (size_t j = 0; j < max_order; ++j) {
    original[j] = Dot(problem.terms[j], problem.terms[j]);
  }

  Model model = {.order = 1};
  int64_t best_cost = Cost(problem);
  for (size_t j = 0; j < max_order; ++j) {
    const Column& term = problem.terms[j];
    const double square = Dot(term, term);
    if (square > original[j] * kDependent) {
      for (size_t k = j + 1; k < max_order; ++k) {
        upper[j][k] = Dot(term, problem.terms[k]) / square;
        SubtractMultiple(problem.terms[k], upper[j][k], term);
      }
      solution[j] = Dot(term, problem.target) / square;
      SubtractMultiple(problem.target, solution[j], term);
    }
    if (!std::isfinite(solution[j])) break;
    const int64_t cost =
        Cost(problem) + cost_per_order * static_cast<int64_t>(j + 1);
    if (j > 0 && cost < best_cost) {
      best_cost = cost;
      model.order = j + 1;
    }
  }
  if (model.order == 1) return model;

  for (size_t j = model.order; j-- > 0;) {
    for (size_t k = j + 1; k < model.order; ++k) {
      solution[j] -= upper[j][k] * solution[k];
    }
    if (!(std::abs(solution[j]) <= std::numeric_limits<T>::max())) {
      return {.order = 1};
    }
    Write(static_cast<T>(solution[j]), model.coefficients.data(), j);
  }
  return model;
}

template <typename T>
Model FitFloats(Bytes message, Past past, const Model& prior) {
  if (past.size() == 1) return {.order = 1};
  Problem problem;
  Sample<T>(message, past, problem);
  const size_t max_order =
      std::min(past.size(), problem.rows / kSamplesPerCoefficient);
  if (max_order < 2) return {.order = 1};
  Weigh<T>(prior, problem);

  // A coefficient must save the sample enough to be worth reading one more
  // message at each end, and repay its own bytes within a few messages.
  constexpr size_t kWorthwhileBits = 2 * sizeof(T);
  constexpr size_t kRepayMessages = 4;
  const size_t count = message.size() / sizeof(T);
  const size_t bits_per_order =
      kWorthwhileBits + 8 * sizeof(T) * problem.rows / (count * kRepayMessages);
  return Solve<T>(problem, max_order,
                  static_cast<int64_t>(bits_per_order) * kLogUnitsPerBit);
}

}  // namespace

Model FitModel(ElementType type, Bytes message, Past past, const Model& prior) {
  if (past.empty()) return {.order = 0};
  switch (type) {
    case ElementType::kFloat64:
      return FitFloats<double>(message, past, prior);
    case ElementType::kFloat32:
      return FitFloats<float>(message, past, prior);
    case ElementType::kInt64:
      return FitIntegers<uint64_t>(message, past);
    case ElementType::kInt32:
      return FitIntegers<uint32_t>(message, past);
    case ElementType::kInt16:
      return FitIntegers<uint16_t>(message, past);
    default:
      return FitIntegers<uint8_t>(message, past);
  }
}

}  // namespace pcomm::codec::internal
