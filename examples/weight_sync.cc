// Rank 0 trains a model, and after every step multicasts its weights to the
// ranks that serve it. Those on one host all read the very memory that was
// written.
//
//   tools/bazel run //examples:weight_sync -- --weights=1000000 --steps=100

#include <chrono>
#include <cstdint>
#include <span>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(int, weights, 1 << 18, "Floats in the tensor.");
ABSL_FLAG(int, steps, 100, "Training steps.");

namespace {

constexpr pcomm::Rank kTrainer(0);

struct Version {
  int32_t step;
};

float WeightAt(size_t index, int step) {
  return static_cast<float>(index % 1000) + static_cast<float>(step % 1000) / 8;
}

absl::Status Train(pcomm::Group& world, size_t weights, int steps) {
  PCOMM_ASSIGN_OR_RETURN(auto out,
                         pcomm::OpenMulticastSender<float, Version>(
                             world, "weights", {.capacity = weights}));
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    PCOMM_ASSIGN_OR_RETURN(auto loan, out.Reserve());
    loan.header() = {step};
    for (size_t i = 0; float& weight : loan.span()) {
      weight = WeightAt(i++, step);
    }
    PCOMM_RETURN_IF_ERROR(std::move(loan).Send(weights));
  }
  PCOMM_RETURN_IF_ERROR(std::move(out).Close());

  for (int server = 1; server < world.size(); ++server) {
    PCOMM_ASSIGN_OR_RETURN(
        const auto seen,
        pcomm::Receive<int>(world, pcomm::Rank(server), pcomm::kAnyTag));
    if (seen.span()[0] != steps) {
      return absl::DataLossError(
          absl::StrFormat("rank %d missed a step", server));
    }
  }
  const std::chrono::duration<double, std::micro> elapsed =
      std::chrono::steady_clock::now() - start;
  absl::PrintF(
      "weight_sync: %d ranks got all %d versions of %d weights; %.1f us each\n",
      world.size() - 1, steps, weights, elapsed.count() / steps);
  return absl::OkStatus();
}

absl::Status Serve(pcomm::Group& world) {
  PCOMM_ASSIGN_OR_RETURN(auto in, pcomm::OpenMulticastReceiver<float, Version>(
                                      world, kTrainer, "weights"));
  for (int versions = 0;; ++versions) {
    const auto message = in.Receive();
    if (absl::IsOutOfRange(message.status())) {
      return pcomm::Send(world, kTrainer, pcomm::Tag(),
                         std::span(&versions, 1));
    }
    PCOMM_RETURN_IF_ERROR(message.status());
    for (size_t i = 0; const float weight : message->span()) {
      if (weight != WeightAt(i++, message->header().step)) {
        return absl::DataLossError("a weight is wrong");
      }
    }
  }
}

absl::Status Run(int weights, int steps) {
  if (weights < 1 || steps < 1) {
    return absl::InvalidArgumentError(
        "--weights and --steps must be at least 1");
  }
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  pcomm::Group& world = job.world();
  PCOMM_RETURN_IF_ERROR(world.rank() == kTrainer ? Train(world, weights, steps)
                                                 : Serve(world));
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      Run(absl::GetFlag(FLAGS_weights), absl::GetFlag(FLAGS_steps));
  if (!status.ok()) {
    absl::FPrintF(stderr, "weight_sync: %s\n", status.message());
  }
  return status.ok() ? 0 : 1;
}
