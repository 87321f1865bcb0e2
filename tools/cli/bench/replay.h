// Sends recorded frames through a channel. Each travels with its number and
// its checksum, so the receiver checks it without having the file.

#ifndef PCOMM_TOOLS_CLI_BENCH_REPLAY_H_
#define PCOMM_TOOLS_CLI_BENCH_REPLAY_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/pcomm.h"
#include "tools/cli/frame_file.h"

namespace pcomm::cli {

// The header in the channel 'frames'. An empty frame asks for a receipt.
struct FrameLabel {
  uint64_t number = 0;
  uint64_t checksum = 0;
};

uint64_t Checksum(std::span<const std::byte> frame);

// Sends all of `file` again and again, for `seconds` at least. Returns the
// seconds per frame, once the peer has confirmed that each came intact. Of
// `options`, it sets the capacity and the depth.
absl::StatusOr<double> LeadReplay(Group& world, Rank peer,
                                  const FrameFile& file, double seconds,
                                  ChannelOptions options = {});

// The peer's part. DataLoss names the first frame that is not intact.
absl::Status FollowReplay(Group& world, Rank leader);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_BENCH_REPLAY_H_
