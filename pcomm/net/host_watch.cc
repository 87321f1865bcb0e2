#include "pcomm/net/host_watch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <vector>

#include "pcomm/base/status_macros.h"
#include "pcomm/net/interfaces.h"

namespace pcomm::internal {
namespace {

// With 1 % of the packets lost each way, so many fail once in 4e13 times.
constexpr int kLeastUnanswered = 8;
// The kernel allows no more. It then gives up long after the timeout.
constexpr int kMostKeepalives = 127;

}  // namespace

HostWatch::HostWatch(Nanos timeout)
    : timeout_(timeout), due_(last_answer_ + suspect_after()) {}

std::chrono::seconds HostWatch::keepalive_interval() const {
  return std::max(std::chrono::floor<std::chrono::seconds>(timeout_ / 10),
                  std::chrono::seconds(1));
}

Nanos HostWatch::suspect_after() const {
  return std::max(timeout_ / 2, keepalive_interval() + 2 * probe_interval());
}

absl::Status HostWatch::KeepAlive(int lifeline) const {
  PCOMM_RETURN_IF_ERROR(SetSocketOption(lifeline, SOL_SOCKET, SO_KEEPALIVE, 1));
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL}) {
    PCOMM_RETURN_IF_ERROR(SetSocketOption(lifeline, IPPROTO_TCP, option,
                                          keepalive_interval().count()));
  }
  return SetSocketOption(lifeline, IPPROTO_TCP, TCP_KEEPCNT, kMostKeepalives);
}

bool HostWatch::Check(int lifeline) {
  const Clock::time_point now = Clock::now();
  tcp_info info = {};
  socklen_t size = sizeof info;
  getsockopt(lifeline, IPPROTO_TCP, TCP_INFO, &info, &size);
  last_answer_ = std::max(
      last_answer_, now - std::chrono::milliseconds(info.tcpi_last_ack_recv));
  if (now - last_answer_ >= suspect_after()) {
    if (!prober_) {
      prober_.emplace(std::vector{SocketAddress::OfOtherEnd(lifeline)},
                      probe_interval());
    }
    // The question that Advance is about to ask has had no time for an answer.
    const int unanswered = prober_->dial_count() + info.tcpi_probes;
    if (!prober_->Advance(Nanos::zero()).value_or(std::nullopt)) {
      due_ = Clock::now() + probe_interval();
      // The last interval is left for the report.
      return unanswered < kLeastUnanswered ||
             now - last_answer_ < timeout_ - 2 * probe_interval();
    }
    last_answer_ = now;
  }
  prober_.reset();
  due_ = last_answer_ + suspect_after();
  return true;
}

}  // namespace pcomm::internal
