// Data-parallel training. Each rank takes a part of every batch. As soon as the
// backward pass has a layer's gradient, it becomes a bucket of bfloat16 that is
// reduced while the pass goes on. The optimizer is sharded: each rank gets the
// mean gradient of only some weights, updates those, and gives them to all.
//
// At the end the weights are compared with those of a serial run in float.
//
//   tools/bazel run //examples:train -- --width=128 --steps=100

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "examples/network.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(uint32_t, width, 64, "How many neurons each layer has.");
ABSL_FLAG(uint32_t, steps, 40, "How many batches to train on.");

namespace {

using examples::Network;
using examples::Optimizer;
using pcomm::BFloat16;

constexpr size_t kLayers = 3;
constexpr size_t kSamplesPerRank = 16;

// Holds what one rank keeps for one layer.
struct Shard {
  std::vector<BFloat16> bucket;  // This is the rank's gradient of all weights.
  std::vector<BFloat16> mean;    // This is all ranks' gradient of its own.
  Optimizer optimizer;
  pcomm::Scope::Task reducing = {};
};

absl::Status Train(pcomm::Group& world, Network& network, size_t steps) {
  const size_t rank = world.rank().value();
  const size_t ranks = world.size();
  const size_t weights = network.weights(0).size();
  std::vector<size_t> counts(ranks, weights / ranks);
  counts.back() += weights % ranks;
  const size_t first_own = rank * counts.front();
  std::vector<Shard> shards(
      kLayers, {std::vector<BFloat16>(weights),
                std::vector<BFloat16>(counts[rank]), Optimizer(counts[rank])});
  std::vector<float> gradient(weights);

  const auto learn = [&](pcomm::Scope& scope) {
    for (size_t layer = kLayers; layer-- > 0;) {
      Shard& shard = shards[layer];
      const pcomm::TraceSpan span(world, "backward pass of a layer");
      network.Backward(layer, gradient);
      std::ranges::transform(gradient, shard.bucket.begin(),
                             [](float number) { return BFloat16(number); });
      shard.reducing = scope.Start(pcomm::collective::ReduceScatterUneven(
          shard.bucket, counts, shard.mean, pcomm::Mean()));
    }
    for (size_t layer = kLayers; layer-- > 0;) {
      Shard& shard = shards[layer];
      PCOMM_RETURN_IF_ERROR(scope.Wait(shard.reducing).status());
      const std::span<float> own =
          network.weights(layer).subspan(first_own, counts[rank]);
      shard.optimizer.Step<BFloat16>(shard.mean, own);
      scope.Start(pcomm::collective::AllGatherUneven(
          own, network.weights(layer), counts));
    }
    return absl::OkStatus();
  };
  for (size_t step = 0; step < steps; ++step) {
    network.Forward((step * ranks + rank) * kSamplesPerRank, kSamplesPerRank);
    PCOMM_RETURN_IF_ERROR(pcomm::WithScope(world, learn));
  }
  return absl::OkStatus();
}

void TrainSerially(Network& network, size_t steps, size_t batch) {
  std::vector<float> gradient(network.weights(0).size());
  std::vector<Optimizer> optimizers(kLayers, Optimizer(gradient.size()));
  for (size_t step = 0; step < steps; ++step) {
    network.Forward(step * batch, batch);
    for (size_t layer = kLayers; layer-- > 0;) {
      network.Backward(layer, gradient);
      optimizers[layer].Step<float>(gradient, network.weights(layer));
    }
  }
}

double Distance(Network& a, Network& b) {
  double sum = 0;
  for (size_t layer = 0; layer < kLayers; ++layer) {
    for (size_t i = 0; i < a.weights(layer).size(); ++i) {
      sum += std::pow(a.weights(layer)[i] - b.weights(layer)[i], 2);
    }
  }
  return std::sqrt(sum);
}

absl::Status Run(size_t width, size_t steps) {
  if (width < 1 || width > 4096 || steps < 1) {
    return absl::InvalidArgumentError(
        "--width must be from 1 to 4096, and --steps at least 1");
  }
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  pcomm::Group& world = job.world();
  Network untrained(kLayers, width);
  Network parallel = untrained;
  PCOMM_RETURN_IF_ERROR(Train(world, parallel, steps));

  // A bfloat16 has eight bits, so the runs may differ by a small share of the
  // way that the weights have gone.
  constexpr double kTolerance = 0.01;
  const size_t batch = world.size() * kSamplesPerRank;
  Network serial = untrained;
  TrainSerially(serial, steps, batch);
  PCOMM_ASSIGN_OR_RETURN(
      const double deviation,
      pcomm::AllReduce(world,
                       Distance(parallel, serial) / Distance(untrained, serial),
                       pcomm::Max()));
  if (std::isnan(deviation) || deviation > kTolerance) {
    return absl::DataLossError(absl::StrFormat(
        "the weights are %.2f %% off the serial run", 100 * deviation));
  }
  if (world.rank() == pcomm::Rank(0)) {
    absl::PrintF(
        "train: %d ranks agree with the serial run to %.2f %%; the loss went "
        "from %.3f to %.3f\n",
        world.size(), 100 * deviation, untrained.Forward(steps * batch, batch),
        parallel.Forward(steps * batch, batch));
  }
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      Run(absl::GetFlag(FLAGS_width), absl::GetFlag(FLAGS_steps));
  if (!status.ok()) absl::FPrintF(stderr, "train: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
