// This is the receiver's half of history_protocol.h. It does no I/O, and any
// input is safe. All calls need the job's lock.

#ifndef PCOMM_P2P_FRAGMENT_DECODER_H_
#define PCOMM_P2P_FRAGMENT_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"

namespace pcomm::internal {

class FragmentDecoder {
 public:
  // `reply` queues a control message, and must not call back.
  FragmentDecoder(HistoryBudget& budget,
                  std::function<void(const DecoderControl&)> reply)
      : budget_(budget), reply_(std::move(reply)) {}

  // An error of these two means that the sender has broken the protocol.
  absl::Status On(const OpenHistory& open);
  // The result is valid until the next call of Decode.
  absl::StatusOr<std::span<const std::byte>> Decode(
      std::span<const std::byte> coded);

  void On(const CloseHistory& close) { histories_.erase(close.history); }

  // Recalls all histories, and returns their charges to the budget. Frames may
  // be on their way, so a history itself lasts until its sender closes it.
  void Release();

 private:
  struct History {
    codec::Decoder decoder;
    std::optional<HistoryBudget::Charge> charge;  // A recalled one has none.
  };

  HistoryBudget& budget_;
  std::function<void(const DecoderControl&)> reply_;
  std::map<uint32_t, History> histories_;
  std::vector<std::byte> fragment_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_FRAGMENT_DECODER_H_
