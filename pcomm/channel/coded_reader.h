#ifndef PCOMM_CHANNEL_CODED_READER_H_
#define PCOMM_CHANNEL_CODED_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/compression/unpacker.h"
#include "pcomm/channel/frames.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/ring/ring.h"
#include "pcomm/telemetry/wait_clock.h"

namespace pcomm::internal {

// Unpacks the messages of an InRing, and answers its sender's probes.
class CodedReader {
 public:
  CodedReader(PeerTable& peers, int peer, Unpacker unpacker)
      : peers_(peers), peer_(peer), unpacker_(std::move(unpacker)) {}

  // If message number `sequence` came as a pack, puts it into its slot, mends
  // `arrival` and returns the pack's size. After a failure, all calls fail.
  absl::StatusOr<std::optional<size_t>> Read(Arrival& arrival,
                                             uint64_t sequence) {
    if (!failure_.ok()) return failure_;
    if (!unpacker_.IsPacked(arrival)) return std::nullopt;
    const Nanos start = peers_.telemetry().Now();
    const auto unpacked = unpacker_.Unpack(arrival.slot, sequence);
    if (!unpacked.ok()) return failure_ = unpacked.status();
    if (unpacked->decoded > 0) decoding_ += peers_.telemetry().Now() - start;
    arrival.count = unpacked->count;
    return unpacked->pack_size;
  }

  void On(const ProbeStartFrame& /*frame*/) {
    if (!stopwatch_) stopwatch_.emplace(peers_.telemetry().wait_clock());
    probe_start_ = stopwatch_->Present();
  }
  void On(const ProbeEndFrame& frame) {
    if (!stopwatch_) return;
    SendFrame(
        peers_, peer_,
        PaceFrame{frame.ring, (stopwatch_->Present() - probe_start_).count(),
                  stopwatch_->Away().count(), decoding_.count()},
        Urgency::kDeferred);
  }

 private:
  PeerTable& peers_;
  int peer_;
  Unpacker unpacker_;
  absl::Status failure_;
  Nanos decoding_ = Nanos::zero();
  std::optional<WaitClock::Stopwatch> stopwatch_;
  Nanos probe_start_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_CODED_READER_H_
