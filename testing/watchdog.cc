#include "testing/watchdog.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

constexpr char kDeadlineVariable[] = "PCOMM_TEST_DEADLINE";
// The first rank to exit ends the waits of the others.
constexpr absl::Duration kTimeToReport = absl::Seconds(1);

std::optional<int64_t> NumberIn(const char* variable) {
  const char* const text = std::getenv(variable);
  int64_t number = 0;
  if (text == nullptr || !absl::SimpleAtoi(text, &number)) return std::nullopt;
  return number;
}

absl::Time TestDeadline() {
  const std::optional<int64_t> millis = NumberIn(kDeadlineVariable);
  return millis ? absl::FromUnixMillis(*millis) : absl::InfiniteFuture();
}

}  // namespace

void SetTestDeadline() {
  const std::optional<int64_t> seconds = NumberIn("TEST_TIMEOUT");
  if (!seconds) return;
  const absl::Duration timeout = absl::Seconds(*seconds);
  const absl::Time deadline =
      absl::Now() + timeout - std::min(3 * kTimeToReport, timeout / 2);
  setenv(kDeadlineVariable,
         std::to_string(absl::ToUnixMillis(deadline)).c_str(),
         /*replace=*/1);
}

bool TestDeadlineHasPassed() { return absl::Now() >= TestDeadline(); }

Watchdog::Watchdog(
    std::function<void(const std::vector<WaitDescription>&)> report) {
  const absl::Time deadline = TestDeadline();
  if (deadline == absl::InfiniteFuture()) return;
  // The test's signals are for the test's threads.
  sigset_t all = {};
  sigset_t before = {};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([deadline, watched = watched_, report = std::move(report)] {
    // By this name, the search for deadlocks knows that it never calls MPI.
    pthread_setname_np(pthread_self(), "pcomm:watchdog");
    absl::SleepFor(deadline - absl::Now());
    const std::lock_guard lock(watched->mutex);
    report(watched->runtime == nullptr ? std::vector<WaitDescription>()
                                       : watched->runtime->DescribeWaits());
    absl::SleepFor(kTimeToReport);
    std::fflush(stdout);
    _exit(1);
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Watchdog::Watch(Job* job) {
  const std::lock_guard lock(watched_->mutex);
  watched_->runtime = job == nullptr ? nullptr : RuntimeOf(*StateOf(*job));
}

}  // namespace pcomm::internal
