#include "pcomm/p2p/fragment_decoder.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/frame.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"

namespace pcomm::internal {

absl::Status FragmentDecoder::On(const OpenHistory& open) {
  if (open.capacity == 0 || open.capacity > kLargestCoded ||
      codec::ElementBytes(open.type) == 0 ||
      histories_.contains(open.history)) {
    return absl::DataLossError("an impossible history");
  }
  // A sender that has yet to close what was recalled gets nothing more.
  const bool is_recalling =
      !histories_.empty() && !histories_.begin()->second.charge;
  if (std::optional<HistoryBudget::Charge> charge =
          is_recalling ? std::nullopt : budget_.TryCharge(MemoryOf(open))) {
    if (absl::StatusOr<codec::Decoder> decoder =
            codec::Decoder::Create(OptionsOf(open));
        decoder.ok()) {
      histories_.emplace(open.history,
                         History{*std::move(decoder), std::move(charge)});
      fragment_.resize(kLargestCoded);
      reply_(HistoryGranted{open.history});
      return absl::OkStatus();
    }
  }
  reply_(HistoryRecalled{open.history});
  return absl::OkStatus();
}

absl::StatusOr<std::span<const std::byte>> FragmentDecoder::Decode(
    std::span<const std::byte> coded) {
  PCOMM_ASSIGN_OR_RETURN(const codec::FrameInfo info,
                         codec::InspectFrame(coded));
  const auto history = histories_.find(info.stream_id);
  if (history == histories_.end())
    return absl::DataLossError("its history is not open");
  if (info.frame_bytes > coded.size())
    return absl::DataLossError("its frame is cut short");
  const std::span<const std::byte> tail = coded.subspan(info.frame_bytes);
  if (tail.size() >= codec::ElementBytes(info.type) ||
      info.message_bytes + tail.size() > fragment_.size()) {
    return absl::DataLossError("it is too long");
  }
  PCOMM_ASSIGN_OR_RETURN(
      const size_t size,
      history->second.decoder.Decode(coded.first(info.frame_bytes), fragment_));
  std::ranges::copy(tail, fragment_.data() + size);
  return std::span<const std::byte>(fragment_).first(size + tail.size());
}

void FragmentDecoder::Release() {
  for (auto& [id, history] : histories_) {
    if (!history.charge) continue;
    history.charge.reset();
    reply_(HistoryRecalled{id});
  }
}

}  // namespace pcomm::internal
