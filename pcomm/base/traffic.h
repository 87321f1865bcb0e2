// What a rank has sent and received; see Job::CountTraffic.

#ifndef PCOMM_BASE_TRAFFIC_H_
#define PCOMM_BASE_TRAFFIC_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "pcomm/base/rank.h"

namespace pcomm {
namespace internal {
// Collectives are counted under this name, which their channels' names begin
// with.
inline constexpr std::string_view kChannelOfCollectives = "collectives";
}  // namespace internal

struct Counters {
  uint64_t messages = 0;
  // Of the elements; and what stood for them, after compression or with a
  // checksum.
  uint64_t bytes = 0;
  uint64_t wire_bytes = 0;
  // How long a channel's sender has waited for free slots.
  absl::Duration stalled = absl::ZeroDuration();
};

struct Flow {
  Rank peer = Rank(0);  // In the job.
  // Channels of one name count together, closed ones too. "(tagged)" stands for
  // tagged and active messages, "(ticket)" for ticket channels, and "(others)"
  // for those that closed after 4,096 flows had.
  std::string channel = {};
  std::string_view carrier = {};  // As Group::CarrierTo names it.
  Counters sent = {};
  Counters received = {};
};

// Both lists are in the order of the peers, and then of the names.
struct Traffic {
  std::vector<Flow> channels;
  std::vector<Flow> peers;  // The sums, with no name.
};

}  // namespace pcomm

#endif  // PCOMM_BASE_TRAFFIC_H_
