#include "tools/cli/bench/replay.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/cli/bench/batches.h"

namespace pcomm::cli {
namespace {

constexpr int kDepth = 4;

}  // namespace

uint64_t Checksum(std::span<const std::byte> frame) {
  // All ranks run this program, so their hashes agree. Any object may be read
  // as chars.
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(frame.data()), frame.size()});
}

absl::StatusOr<double> LeadReplay(Group& world, Rank peer,
                                  const FrameFile& file, double seconds,
                                  ChannelOptions options) {
  options.capacity = file.frame_bytes();
  options.depth = kDepth;
  std::vector<uint64_t> checksums(file.frames());
  for (size_t i = 0; i < file.frames(); ++i) {
    checksums[i] = Checksum(file.frame(i));
  }
  PCOMM_ASSIGN_OR_RETURN(auto frames, world.OpenSender<std::byte, FrameLabel>(
                                          peer, "frames", options));
  PCOMM_ASSIGN_OR_RETURN(auto receipts,
                         world.OpenReceiver<std::byte>(peer, "receipts"));
  uint64_t sent = 0;
  PCOMM_ASSIGN_OR_RETURN(
      const double per_pass, TimeBatches(seconds, [&](uint64_t passes) {
        for (uint64_t pass = 0; pass < passes; ++pass) {
          for (size_t i = 0; i < file.frames(); ++i) {
            PCOMM_RETURN_IF_ERROR(
                frames.Send({sent++, checksums[i]}, file.frame(i)));
          }
        }
        PCOMM_RETURN_IF_ERROR(frames.Send({sent++, Checksum({})}, {}));
        return receipts.Receive().status();
      }));
  PCOMM_RETURN_IF_ERROR(std::move(frames).Close());
  PCOMM_RETURN_IF_ERROR(std::move(receipts).Close());
  return per_pass / static_cast<double>(file.frames());
}

absl::Status FollowReplay(Group& world, Rank leader) {
  PCOMM_ASSIGN_OR_RETURN(
      auto frames, world.OpenReceiver<std::byte, FrameLabel>(leader, "frames"));
  PCOMM_ASSIGN_OR_RETURN(auto receipts,
                         world.OpenSender<std::byte>(leader, "receipts", {}));
  for (uint64_t number = 0;; ++number) {
    const auto frame = frames.Receive();
    if (absl::IsOutOfRange(frame.status())) return std::move(receipts).Close();
    PCOMM_RETURN_IF_ERROR(frame.status());
    if (frame->header().number != number ||
        frame->header().checksum != Checksum(frame->span())) {
      return absl::DataLossError(
          absl::StrCat("frame ", number, " arrived damaged or out of order"));
    }
    if (frame->span().empty()) PCOMM_RETURN_IF_ERROR(receipts.Send({}));
  }
}

}  // namespace pcomm::cli
