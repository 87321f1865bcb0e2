#include "testing/programs/settlement.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/access.h"
#include "pcomm/core/job.h"
#include "pcomm/job.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::programs {
namespace {

using internal::Runtime;

// This is far longer than any message travels, or a lost host goes unnoticed.
constexpr absl::Duration kTimeToSettle = absl::Minutes(5);

// Returns whether `done` came true within the limit. The pauses grow, so that a
// long wait takes few steps.
bool PollUntil(Job& job, Runtime& runtime, absl::Duration limit,
               absl::FunctionRef<bool()> done) {
  const std::atomic<uint32_t> never = 0;
  for (absl::Duration waited; waited < limit;) {
    job.Poll().IgnoreError();
    if (done()) return true;
    const absl::Duration pause = absl::Microseconds(2) + waited / 4;
    runtime.platform().AwaitChange(
        never, 0,
        absl::ToChronoNanoseconds(std::min(pause, absl::Seconds(10))));
    waited += pause;
  }
  return false;
}

// A rank that was killed holds nothing that counts.
absl::Status CheckNothingIsHeld(Runtime& runtime) {
  const internal::Call call(runtime);
  // The world outlasts all handles, and so may the histories of its messages.
  const size_t memory = call->budget().used() - call->p2p().CountHistoryBytes();
  const size_t unexpected = call->p2p().matcher().credits().kept();
  const size_t groups = call->groups().size();
  if (!call->status().ok() || memory + unexpected + groups == 0)
    return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("with every handle dropped, it still holds ", memory,
                   " bytes of its memory budget, ", unexpected,
                   " of its unexpected budget, and ", groups, " groups"));
}

}  // namespace

absl::Status Settlement::Settle(Job& job) {
  Runtime& runtime = *internal::RuntimeOf(*internal::StateOf(job));
  --playing_;
  PollUntil(job, runtime, absl::InfiniteDuration(),
            [&] { return playing_ == 0; });
  PollUntil(job, runtime, kTimeToSettle,
            [&] { return CheckNothingIsHeld(runtime).ok(); });
  absl::Status status = CheckNothingIsHeld(runtime);
  --unsettled_;
  PollUntil(job, runtime, absl::InfiniteDuration(),
            [&] { return unsettled_ == 0; });
  return status;
}

}  // namespace pcomm::programs
