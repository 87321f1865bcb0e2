#include "pcomm/testing/in_process.h"

#include <algorithm>
#include <barrier>
#include <cstddef>
#include <span>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pcomm::testing {
namespace {

constexpr int kMaxRanks = 1024;

// An all-gather between threads.
class Table {
 public:
  explicit Table(int ranks) : shares_(ranks), rounds_(ranks), barrier_(ranks) {}

  absl::Status AllGather(int rank, std::span<const std::byte> mine,
                         std::span<std::byte> all) {
    shares_[rank] = mine;
    ++rounds_[rank];
    barrier_.arrive_and_wait();
    const bool all_here =
        std::ranges::count(rounds_, rounds_[rank]) == std::ssize(rounds_);
    if (all_here) {
      auto next = all.begin();
      for (const auto share : shares_) {
        next = std::ranges::copy(share, next).out;
      }
    }
    barrier_.arrive_and_wait();
    return all_here ? absl::OkStatus()
                    : absl::CancelledError("another rank gave up joining");
  }

  // The others no longer wait for the calling thread.
  void Leave() { barrier_.arrive_and_drop(); }

 private:
  std::vector<std::span<const std::byte>> shares_;
  std::vector<int> rounds_;
  std::barrier<> barrier_;
};

}  // namespace

absl::StatusOr<std::vector<Job>> JoinInProcess(int ranks,
                                               const JobOptions& options) {
  if (ranks < 1 || ranks > kMaxRanks) {
    return absl::InvalidArgumentError(absl::StrCat(
        "JoinInProcess takes 1 to ", kMaxRanks, " ranks, not ", ranks));
  }
  if (options.bootstrap.has_value()) {
    return absl::InvalidArgumentError(
        "JoinInProcess brings its own bootstrap; leave that option unset");
  }
  Table table(ranks);
  std::vector<absl::StatusOr<Job>> results(ranks);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      JobOptions own = options;
      own.bootstrap = {rank, ranks, [&](auto mine, auto all) {
                         return table.AllGather(rank, mine, all);
                       }};
      results[rank] = Job::Join(own);
      table.Leave();
    });
  }
  threads.clear();

  std::vector<Job> jobs;
  absl::Status cause;
  for (absl::StatusOr<Job>& result : results) {
    if (result.ok()) {
      jobs.push_back(*std::move(result));
    } else if (cause.ok() || absl::IsCancelled(cause)) {
      cause = result.status();
    }
  }
  if (!cause.ok()) return cause;
  return jobs;
}

}  // namespace pcomm::testing
