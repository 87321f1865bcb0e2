// What callers can choose, for a job, a channel and a single call.

#ifndef PCOMM_BASE_OPTIONS_H_
#define PCOMM_BASE_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <stop_token>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/mode.h"

namespace pcomm {
namespace internal {
inline constexpr absl::Duration kDefaultHostTimeout = absl::Seconds(30);
inline constexpr size_t kDefaultMemoryBudget = size_t{4} << 30;
inline constexpr size_t kDefaultUnexpectedBudget = size_t{256} << 20;
}  // namespace internal

// The last argument of every call that can block. docs/api.md says what a call
// that gives up leaves behind.
//
//   receiver.Receive({.timeout = absl::Seconds(1), .stop = token});
struct WaitOptions {
  // After this long in all, the call fails with DeadlineExceeded. Unset, the
  // job's timeout applies.
  std::optional<absl::Duration> timeout = std::nullopt;
  // Once a stop is requested, a call that has to wait fails with Cancelled.
  std::stop_token stop = {};
};

struct CompressionOptions {
  // Only these elements of each message are compressed, as far as it has them.
  size_t first = 0;
  size_t count = std::numeric_limits<size_t>::max();
  // What the elements are made of, as kFloat64 for a struct of doubles or for
  // bytes that hold doubles. Unset, a number is taken for what it is, and
  // anything else for bytes.
  std::optional<codec::ElementType> type = std::nullopt;
  // Bounds the earlier messages that each end keeps; up to 8 are of use.
  size_t max_history_bytes = size_t{256} << 20;
};

struct ChannelOptions {
  // The most elements that one message can hold, until the sender grows it.
  size_t capacity = 0;
  // How many messages can be on loan, in flight or held at once: 1 to 65,536.
  int depth = 2;
  // How messages shrink between hosts, always losslessly; shared memory carries
  // them as they are. kRaw is off. kAuto measures the link and the codec, and
  // compresses only while that saves time.
  codec::Mode compression = codec::Mode::kRaw;
  // Whether a message that is not compressed gets a checksum too. One that
  // fails it is DataLoss. Between hosts, either option doubles the slots'
  // memory.
  bool checksum = false;
  CompressionOptions compression_options = {};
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
  // PCOMM_HOST_TIMEOUT; 30 s by default, and at least 2 s. The ranks of a host
  // that cannot be reached count as failed within this time. A rank that is
  // only busy or stopped never does. If it is infinite, no host is watched.
  std::optional<absl::Duration> host_timeout = std::nullopt;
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
  // PCOMM_EXPLAIN_AFTER; 1 minute by default. A wait that has lasted this long
  // says what it is for, once, on the standard error.
  std::optional<absl::Duration> explain_after = std::nullopt;
  // PCOMM_SUMMARY; off by default. Whether Leave prints this rank's traffic on
  // the standard error.
  std::optional<bool> summary = std::nullopt;
};

}  // namespace pcomm

#endif  // PCOMM_BASE_OPTIONS_H_
