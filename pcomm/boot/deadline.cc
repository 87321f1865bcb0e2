#include "pcomm/boot/deadline.h"

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {
namespace {

absl::Duration Now() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace

JoinDeadline::JoinDeadline(absl::Duration limit)
    : start_(Now()), limit_(limit) {}

absl::Duration JoinDeadline::elapsed() const { return Now() - start_; }

absl::Status JoinDeadline::Poll(std::span<pollfd> watched,
                                absl::Duration at_most) const {
  const timespec limit = absl::ToTimespec(
      std::max(std::min(left(), at_most), absl::ZeroDuration()));
  if (ppoll(watched.data(), watched.size(), &limit, nullptr) < 0 &&
      errno != EINTR) {
    return SystemError("wait for the other ranks");
  }
  return absl::OkStatus();
}

absl::Status JoinDeadline::TimedOut(std::string_view reason) const {
  return absl::DeadlineExceededError(absl::StrCat(reason, "; the limit is ",
                                                  absl::FormatDuration(limit_),
                                                  " (PCOMM_JOIN_TIMEOUT)"));
}

std::string DescribeMissing(int waiter, std::vector<int> missing) {
  constexpr size_t kMaxNamed = 64;
  std::string rest;
  if (missing.size() > kMaxNamed) {
    rest = absl::StrCat(" and ", missing.size() - kMaxNamed, " more");
    missing.resize(kMaxNamed);
  }
  return absl::StrCat("rank ", waiter, " timed out waiting for ",
                      missing.size() == 1 ? "rank " : "ranks ",
                      absl::StrJoin(missing, ", "), rest, " to join");
}

}  // namespace pcomm::internal
