// A join has one time limit, and its errors name the ranks that missed it.

#ifndef PCOMM_BOOT_DEADLINE_H_
#define PCOMM_BOOT_DEADLINE_H_

#include <poll.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace pcomm::internal {

// Counts from its construction, on a clock that nobody sets.
class JoinDeadline {
 public:
  explicit JoinDeadline(absl::Duration limit);

  absl::Duration elapsed() const;
  absl::Duration left() const { return limit_ - elapsed(); }
  bool passed() const { return left() <= absl::ZeroDuration(); }

  // Waits as poll(2) does. It may return early, with no event.
  absl::Status Poll(std::span<pollfd> watched,
                    absl::Duration at_most = absl::Hours(1)) const;

  // Returns DeadlineExceeded, with the limit and its setting after the
  // `reason`.
  absl::Status TimedOut(std::string_view reason) const;

 private:
  absl::Duration start_;
  absl::Duration limit_;
};

// Returns "rank 0 timed out waiting for ranks 2, 5 to join".
std::string DescribeMissing(int waiter, std::vector<int> missing);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_DEADLINE_H_
