#include "pcomm/net/ucx_settings.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"

namespace pcomm::internal {
namespace {

// A segment holds a chunk and its header, so that UCX never cuts one up.
constexpr char kTcpSegmentSize[] = "256k";

// A card gives a packet up after seven or eight tries, and UCX rounds the time
// for each down by up to 30 %. So a fifth of the host timeout outlasts every
// outage that the lifelines do. The bound keeps the price of one lost packet
// bearable.
std::string TimeForEachTry(absl::Duration host_timeout) {
  return absl::StrCat(
      absl::ToInt64Milliseconds(std::min(host_timeout / 5, absl::Seconds(8))),
      "ms");
}

bool UserNamesDevices() {
  const char* const devices = UsersChoice("NET_DEVICES");
  return devices != nullptr && !absl::EqualsIgnoreCase(devices, "all") &&
         !absl::StartsWith(devices, "^");
}

}  // namespace

const char* UsersChoice(const char* name) {
  return getenv(absl::StrCat("UCX_", name).c_str());
}

std::vector<UcxSetting> ChooseUcxSettings(const UcxOptions& options,
                                          const DevicePlan& plan) {
  // UCX aborts a process that acknowledges an emulated put to a dead peer.
  std::string protocols = "^put/am/*";
  // UCX would lock the pages of a chunk that pcomm had no room to register.
  if (plan.locked_memory_is_limited) protocols += ",am/egr/*/zcopy*";
  std::vector<UcxSetting> settings = {
      // pcomm's own shared memory serves a host.
      {"TLS", plan.avoids_cards ? "^sm,self,ib" : "^sm,self"},
      // Puts need an endpoint of one lane; ordering.h says why. UCX still adds
      // a lane for each further card.
      {"MAX_RNDV_RAILS", "1"},
      {"TCP_TX_SEG_SIZE", kTcpSegmentSize},
      {"TCP_RX_SEG_SIZE", kTcpSegmentSize},
      // A blocking connect would hold the job's lock.
      {"TCP_CONN_NB", "y"},
      // The lifelines alone decide that a peer is gone.
      {"KEEPALIVE_INTERVAL", "inf"},
      {"TCP_KEEPIDLE", "inf"},
      {"PROTOS", protocols},
      // pcomm has its own rendezvous. With UCX's on, tcp has no other puts.
      {"RNDV_THRESH", "inf"},
  };
  if (options.transport != Transport::kUcxPut) {
    settings.push_back({"TCP_PUT_ENABLE", "n"});
  }
  if (options.one_host) settings.push_back({"NET_DEVICES", "lo"});
  if (plan.uses_bridges || UserNamesDevices()) {
    settings.push_back({"TCP_BRIDGE_ENABLE", "y"});
  }
  if (plan.uses_cards) {
    // On the fastest links UCX would make two lanes on one card.
    settings.push_back({"IB_NUM_PATHS", "1", /*may_be_unknown=*/true});
    // Without a registration cache, UCX would reckon with a registration for
    // each write, although pcomm passes one, and so would copy them all.
    settings.push_back({"ZCOPY_THRESH", absl::StrCat(kZeroCopyThreshold)});
    // Datagrams are acknowledged by the peer's process, which a debugger may
    // have stopped. UCX aborts on "inf".
    settings.push_back({"UD_TIMEOUT", "100000m", /*may_be_unknown=*/true});
    settings.push_back({"RC_TIMEOUT", TimeForEachTry(options.host_timeout),
                        /*may_be_unknown=*/true});
  }
  std::erase_if(settings, [](const UcxSetting& setting) {
    return UsersChoice(setting.name) != nullptr;
  });
  // The argument of ordering.h rests on these.
  settings.push_back({"PROTO_ENABLE", "y"});
  settings.push_back({"FENCE_MODE", "ep_based"});
  if (plan.uses_cards) {
    settings.push_back({"RC_FENCE", "auto", /*may_be_unknown=*/true});
  }
  return settings;
}

PortRange UsersTcpPorts() {
  const char* const range = UsersChoice("TCP_PORT_RANGE");
  if (range == nullptr) return {};
  const std::vector<std::string_view> ends = absl::StrSplit(range, '-');
  uint32_t first = 0;
  uint32_t last = 0;
  if (!absl::SimpleAtoi(ends.front(), &first) ||
      !absl::SimpleAtoi(ends.back(), &last) || first > last ||
      last > UINT16_MAX) {
    return {};
  }
  return {static_cast<uint16_t>(first), static_cast<uint16_t>(last)};
}

std::string SharedUcxSettings() {
  std::string settings;
  for (const char* name : {"TCP_TX_SEG_SIZE", "TCP_RX_SEG_SIZE"}) {
    const char* const chosen = UsersChoice(name);
    absl::StrAppend(&settings, settings.empty() ? "" : " ", "UCX_", name, "=",
                    absl::AsciiStrToLower(chosen ? chosen : kTcpSegmentSize));
  }
  return settings;
}

bool UcxMayShareMemory() {
  // These transports report a peer's failure only on request, and without that
  // no endpoint of pcomm's can use them.
  return UsersChoice("MM_ERROR_HANDLING") != nullptr ||
         UsersChoice("POSIX_ERROR_HANDLING") != nullptr ||
         UsersChoice("SYSV_ERROR_HANDLING") != nullptr;
}

}  // namespace pcomm::internal
