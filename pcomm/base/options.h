// What callers can choose, for a job, a channel and a single call.

#ifndef PCOMM_BASE_OPTIONS_H_
#define PCOMM_BASE_OPTIONS_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace pcomm {

// The last argument of every call that can block. A channel call that gives up
// has lost nothing, and can be repeated.
//
//   receiver.Receive({.timeout = absl::Seconds(1), .stop = token});
struct WaitOptions {
  // After this long the call fails with DeadlineExceeded. Unset, the job's
  // timeout applies.
  std::optional<absl::Duration> timeout = std::nullopt;
  // Once a stop is requested, a call that has to wait fails with Cancelled.
  std::stop_token stop = {};
};

struct ChannelOptions {
  // The most elements that one message can hold, until the sender grows it.
  size_t capacity = 0;
  // How many messages can be on loan, in flight or held at once: 1 to 65,536.
  int depth = 2;
};

// How data reaches other ranks. A rank always reaches itself by shared memory.
enum class Transport {
  kAuto,        // Shared memory within a host, and kUcx between hosts.
  kShm,         // Shared memory. Joining fails if the job spans hosts.
  kUcx,         // UCX: puts on one-sided hardware, and chunks elsewhere.
  kUcxPut,      // UCX puts, also where UCX has to emulate them.
  kUcxChunked,  // UCX active messages, also on one-sided hardware.
};

// Lets a program that already has ranks, under MPI for one, start pcomm on
// them.
struct Bootstrap {
  int rank = 0;
  int size = 0;
  // Fills `all` with every rank's `mine`, in rank order, as MPI_Allgather does.
  // Each rank passes the same number of bytes. Called a few times, and only
  // during Job::Join.
  std::function<absl::Status(std::span<const std::byte> mine,
                             std::span<std::byte> all)>
      all_gather = nullptr;
};

// An option that is left unset is taken from the environment variable that is
// named beside it.
struct JobOptions {
  // Unset: the launcher that started the program, or else a job of one rank.
  std::optional<Bootstrap> bootstrap = std::nullopt;
  // PCOMM_TRANSPORT; kAuto by default. All ranks must agree.
  std::optional<Transport> transport = std::nullopt;
  // PCOMM_TIMEOUT; none by default. Applies to calls that name none.
  std::optional<absl::Duration> timeout = std::nullopt;
  // PCOMM_JOIN_TIMEOUT; 5 minutes by default. How long Job::Join waits for the
  // other ranks of a launcher.
  std::optional<absl::Duration> join_timeout = std::nullopt;
  // PCOMM_MEMORY_BUDGET; 4 GiB by default. The most bytes that this rank's
  // channels may hold, those that it sends on and those that it receives on,
  // together with its regions.
  std::optional<size_t> memory_budget = std::nullopt;
  // PCOMM_UNEXPECTED_BUDGET; 256 MiB by default. The most bytes that this rank
  // keeps of tagged messages which no receive has asked for. Past it, senders
  // wait.
  std::optional<size_t> unexpected_budget = std::nullopt;
  // PCOMM_PROGRESS_THREAD; off by default. A thread that advances this rank's
  // work while the program computes.
  std::optional<bool> progress_thread = std::nullopt;
};

}  // namespace pcomm

#endif  // PCOMM_BASE_OPTIONS_H_
