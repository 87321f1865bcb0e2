#include "examples/network.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace examples {
namespace {

void FillAtRandom(std::span<float> numbers, size_t seed, float bound) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  for (float& number : numbers) number = uniform(random);
}

}  // namespace

Network::Network(size_t layers, size_t width)
    : width_(width),
      weights_(layers, std::vector<float>(width * width)),
      activations_(layers + 1) {
  for (size_t layer = 0; layer < layers; ++layer) {
    FillAtRandom(weights_[layer], ~layer,
                 std::sqrt(3 / static_cast<float>(width)));
  }
}

float Network::Forward(size_t first, size_t count) {
  for (std::vector<float>& rows : activations_) rows.resize(count * width_);
  const std::span<float> inputs = activations_.front();
  for (size_t sample = 0; sample < count; ++sample) {
    FillAtRandom(inputs.subspan(sample * width_, width_), first + sample, 1);
  }

  for (size_t layer = 0; layer < layers(); ++layer) {
    for (size_t row = 0; row < inputs.size(); row += width_) {
      for (size_t to = 0; to < width_; ++to) {
        float sum = 0;
        for (size_t from = 0; from < width_; ++from) {
          sum += weights_[layer][to * width_ + from] *
                 activations_[layer][row + from];
        }
        activations_[layer + 1][row + to] = std::tanh(sum);
      }
    }
  }

  // The network is to learn to halve its input.
  errors_.resize(inputs.size());
  float loss = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const float error = activations_.back()[i] - inputs[i] / 2;
    loss += error * error / 2;
    errors_[i] = error / static_cast<float>(count);
  }
  return loss / static_cast<float>(count);
}

void Network::Backward(size_t layer, std::span<float> gradient) {
  std::ranges::fill(gradient, 0);
  std::vector<float> earlier_errors(errors_.size());
  for (size_t row = 0; row < errors_.size(); row += width_) {
    for (size_t to = 0; to < width_; ++to) {
      const float output = activations_[layer + 1][row + to];
      const float error = errors_[row + to] * (1 - output * output);
      for (size_t from = 0; from < width_; ++from) {
        gradient[to * width_ + from] += error * activations_[layer][row + from];
        earlier_errors[row + from] +=
            error * weights_[layer][to * width_ + from];
      }
    }
  }
  errors_ = std::move(earlier_errors);
}

}  // namespace examples
