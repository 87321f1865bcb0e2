#ifndef PCOMM_NET_UCX_OPTIONS_H_
#define PCOMM_NET_UCX_OPTIONS_H_

#include <string>

#include "absl/time/time.h"
#include "pcomm/base/options.h"

namespace pcomm::internal {

struct UcxOptions {
  std::string library;
  Transport transport = Transport::kAuto;
  // Every peer is on this host, so nothing need listen beyond loopback.
  bool one_host = false;
  absl::Duration host_timeout = absl::InfiniteDuration();
  int peer_count = 1;  // So many ranks are reached through UCX.
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_OPTIONS_H_
