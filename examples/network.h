// A small neural network, and the samples that it learns from. Nothing here
// communicates.

#ifndef EXAMPLES_NETWORK_H_
#define EXAMPLES_NETWORK_H_

#include <cstddef>
#include <span>
#include <vector>

namespace examples {

// Each layer multiplies by a square matrix, and takes the tanh.
class Network {
 public:
  // Networks of one shape begin with the same weights.
  Network(size_t layers, size_t width);

  size_t layers() const { return weights_.size(); }
  std::span<float> weights(size_t layer) { return weights_[layer]; }

  // Runs `count` samples, from number `first` on, and returns their mean loss.
  float Forward(size_t first, size_t count);

  // Sets the gradient of that loss for one layer's weights. Call it for each
  // layer, from the last to the first.
  void Backward(size_t layer, std::span<float> gradient);

 private:
  size_t width_;
  std::vector<std::vector<float>> weights_;
  // These hold a row for each sample: the input of each layer and the output,
  // and the loss's derivative by the output of the layer that is due.
  std::vector<std::vector<float>> activations_;
  std::vector<float> errors_;
};

// This is gradient descent with momentum, for any number of weights.
class Optimizer {
 public:
  explicit Optimizer(size_t weights) : velocities_(weights) {}

  template <typename Number>
  void Step(std::span<const Number> gradient, std::span<float> weights) {
    for (size_t i = 0; i < weights.size(); ++i) {
      velocities_[i] =
          kMomentum * velocities_[i] + static_cast<float>(gradient[i]);
      weights[i] -= kRate * velocities_[i];
    }
  }

 private:
  static constexpr float kMomentum = 0.8F;
  static constexpr float kRate = 0.05F;

  std::vector<float> velocities_;
};

}  // namespace examples

#endif  // EXAMPLES_NETWORK_H_
