// Each rank is a stage with several threads. The first makes blocks of numbers,
// each middle one adds 1 to every number, and the last adds them all up. A
// thread has a channel of its own to the next stage, whose threads share a
// NodeQueue of those. Closing the channels ends one stage after another.
//
//   tools/bazel run //examples:pipeline -- --blocks=10000 --threads=3

#include <algorithm>
#include <cstdint>
#include <future>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(int, blocks, 2'000, "How many blocks pass through.");
ABSL_FLAG(int, threads, 2, "Threads in each stage.");

namespace {

using Input = pcomm::NodeQueue<int64_t>;
using Output = pcomm::Sender<int64_t>;

constexpr int64_t kBlockSize = 512;

std::string ChannelOf(int thread) { return absl::StrCat("thread ", thread); }

// Calls `use(block)` until the stage before has closed all its channels.
template <typename Use>
absl::Status ForEachBlock(Input& input, Use use) {
  while (true) {
    const absl::StatusOr<Input::Item> item = input.Receive();
    if (absl::IsOutOfRange(item.status())) return absl::OkStatus();
    PCOMM_RETURN_IF_ERROR(item.status());
    PCOMM_RETURN_IF_ERROR(use(item->message.span()));
  }
}

absl::Status Make(Output& output, int first, int step, int blocks) {
  for (int64_t block = first; block < blocks; block += step) {
    PCOMM_ASSIGN_OR_RETURN(pcomm::Loan<int64_t> loan, output.Reserve());
    std::iota(loan.span().begin(), loan.span().end(), block * kBlockSize);
    PCOMM_RETURN_IF_ERROR(std::move(loan).Send(kBlockSize));
  }
  return absl::OkStatus();
}

absl::Status Increment(Input& input, Output& output) {
  return ForEachBlock(input, [&](auto block) {
    PCOMM_ASSIGN_OR_RETURN(pcomm::Loan<int64_t> loan, output.Reserve());
    std::ranges::transform(block, loan.span().begin(),
                           [](int64_t number) { return number + 1; });
    return std::move(loan).Send(block.size());
  });
}

// Returns the thread's share of the total.
absl::StatusOr<int64_t> Work(pcomm::Group& world, Input& input, int thread,
                             int threads, int blocks) {
  const int stage = world.rank().value();
  int64_t sum = 0;
  if (stage == world.size() - 1) {
    PCOMM_RETURN_IF_ERROR(ForEachBlock(input, [&](auto block) {
      sum = std::reduce(block.begin(), block.end(), sum);
      return absl::OkStatus();
    }));
    return sum;
  }
  PCOMM_ASSIGN_OR_RETURN(
      Output output,
      world.OpenSender<int64_t>(pcomm::Rank(stage + 1), ChannelOf(thread),
                                {.capacity = kBlockSize, .depth = 4}));
  PCOMM_RETURN_IF_ERROR(stage == 0 ? Make(output, thread, threads, blocks)
                                   : Increment(input, output));
  PCOMM_RETURN_IF_ERROR(std::move(output).Close());
  return sum;
}

absl::Status Run(int blocks, int threads) {
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  pcomm::Group& world = job.world();
  if (world.size() < 2 || blocks < 0 || blocks > 1'000'000 || threads < 1 ||
      threads > 1024) {
    return absl::InvalidArgumentError(
        "it needs 2 ranks or more, 0 to 1000000 --blocks, and 1 to 1024 "
        "--threads");
  }
  const int stage = world.rank().value();
  PCOMM_ASSIGN_OR_RETURN(Input input, Input::Create(world));
  for (int thread = 0; stage > 0 && thread < threads; ++thread) {
    PCOMM_ASSIGN_OR_RETURN(
        auto receiver,
        world.OpenReceiver<int64_t>(pcomm::Rank(stage - 1), ChannelOf(thread)));
    PCOMM_RETURN_IF_ERROR(input.Add(std::move(receiver)));
  }
  std::vector<std::future<absl::StatusOr<int64_t>>> shares(threads);
  for (int thread = 0; thread < threads; ++thread) {
    shares[thread] = std::async(std::launch::async, [&, thread] {
      return Work(world, input, thread, threads, blocks);
    });
  }
  int64_t total = 0;
  for (auto& future : shares) {
    PCOMM_ASSIGN_OR_RETURN(const int64_t share, future.get());
    total += share;
  }
  if (stage == world.size() - 1) {
    const int64_t count = blocks * kBlockSize;
    if (total != count * (count - 1) / 2 + count * (world.size() - 2)) {
      return absl::DataLossError(absl::StrCat("the total is wrong: ", total));
    }
    absl::PrintF("pipeline: %d numbers passed %d stages of %d threads\n", count,
                 world.size(), threads);
  }
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      Run(absl::GetFlag(FLAGS_blocks), absl::GetFlag(FLAGS_threads));
  if (!status.ok()) absl::FPrintF(stderr, "pipeline: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
