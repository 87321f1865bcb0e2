// Rank 0 hands out tasks of very uneven size: each is a range of numbers, in
// which a worker counts the primes. Every other rank is a worker with several
// threads. A thread that reports a result is sent the next task, so none waits
// for another.
//
//   tools/bazel run //examples:task_farm -- --limit=2000000 --threads=3

#include <algorithm>
#include <array>
#include <cstdint>
#include <future>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"

ABSL_FLAG(int, limit, 1'000'000, "Counts the primes below this.");
ABSL_FLAG(int, threads, 2, "Threads in each worker.");

namespace {

using pcomm::Rank;

constexpr Rank kMaster(0);
constexpr pcomm::Tag kTask(1);
constexpr pcomm::Tag kResult(2);

// An empty range tells a thread to stop.
struct Task {
  int64_t first;
  int64_t end;
};

int64_t CountByDivision(const Task& task) {
  int64_t primes = 0;
  for (int64_t n = std::max<int64_t>(task.first, 2); n < task.end; ++n) {
    int64_t divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0) ++divisor;
    primes += divisor * divisor > n ? 1 : 0;
  }
  return primes;
}

int64_t CountBySieve(int64_t limit) {
  std::vector<bool> composite(limit);
  int64_t primes = 0;
  for (int64_t n = 2; n < limit; ++n) {
    if (composite[n]) continue;
    ++primes;
    for (int64_t multiple = n * n; multiple < limit; multiple += n) {
      composite[multiple] = true;
    }
  }
  return primes;
}

absl::Status Work(pcomm::Group& world, pcomm::NodeQueue<Task>& tasks) {
  // The first result, of no task, asks for work.
  for (int64_t primes = 0;;) {
    PCOMM_RETURN_IF_ERROR(
        pcomm::Send(world, kMaster, kResult, std::array{primes}));
    PCOMM_ASSIGN_OR_RETURN(const auto item, tasks.Receive());
    const Task task = item.message.span()[0];
    if (task.first == task.end) return absl::OkStatus();
    primes = CountByDivision(task);
  }
}

absl::Status RunWorker(pcomm::Group& world, int threads) {
  PCOMM_ASSIGN_OR_RETURN(auto tasks, pcomm::NodeQueue<Task>::Create(world));
  PCOMM_RETURN_IF_ERROR(tasks.Add(world, kMaster, kTask));
  std::vector<std::future<absl::Status>> results(threads);
  for (auto& result : results) {
    result = std::async(std::launch::async, [&] { return Work(world, tasks); });
  }
  absl::Status status;
  for (auto& result : results) status.Update(result.get());
  return status;
}

absl::Status RunMaster(pcomm::Group& world, int64_t limit, int threads) {
  int64_t next = 0;
  int64_t total = 0;
  int64_t handed_out = 0;
  for (int working = (world.size() - 1) * threads; working > 0;) {
    std::array<int64_t, 1> primes = {};
    PCOMM_ASSIGN_OR_RETURN(
        const pcomm::Envelope from,
        pcomm::ReceiveInto(world, pcomm::kAnyRank, kResult, primes));
    total += primes[0];
    const Task task = {next, std::min(limit, next + (100 << handed_out % 9))};
    PCOMM_RETURN_IF_ERROR(
        pcomm::Send(world, from.source, kTask, std::array{task}));
    next = task.end;
    if (task.first == task.end) {
      --working;
    } else {
      ++handed_out;
    }
  }
  if (const int64_t expected = CountBySieve(limit); total != expected) {
    return absl::DataLossError(absl::StrFormat(
        "the workers found %d primes, but a sieve finds %d", total, expected));
  }
  absl::PrintF(
      "task_farm: %d primes below %d, as a sieve finds; %d tasks on %d workers "
      "of %d threads\n",
      total, limit, handed_out, world.size() - 1, threads);
  return absl::OkStatus();
}

absl::Status Run(int limit, int threads) {
  PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
  pcomm::Group& world = job.world();
  if (world.size() < 2 || limit < 0 || threads < 1 || threads > 1024) {
    return absl::InvalidArgumentError(
        "it needs 2 ranks or more, a --limit of 0 or more, and 1 to 1024 "
        "--threads");
  }
  PCOMM_RETURN_IF_ERROR(world.rank() == kMaster
                            ? RunMaster(world, limit, threads)
                            : RunWorker(world, threads));
  return std::move(job).Leave();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      Run(absl::GetFlag(FLAGS_limit), absl::GetFlag(FLAGS_threads));
  if (!status.ok()) absl::FPrintF(stderr, "task_farm: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
