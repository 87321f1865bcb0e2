#ifndef PCOMM_ENGINE_CODED_READER_H_
#define PCOMM_ENGINE_CODED_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/engine/frames.h"
#include "pcomm/engine/links.h"
#include "pcomm/engine/packing/unpacker.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {

// What an InRing has more if its messages may be packed.
class CodedReader {
 public:
  CodedReader(Links& links, int peer, Unpacker unpacker)
      : links_(links), peer_(peer), unpacker_(std::move(unpacker)) {}

  // If message number `sequence` came as a pack, puts it into its slot, mends
  // `arrival` and returns the pack's size. After a failure, all calls fail.
  absl::StatusOr<std::optional<size_t>> Read(Arrival& arrival,
                                             uint64_t sequence) {
    if (!failure_.ok()) return failure_;
    if (!unpacker_.IsPacked(arrival)) return std::nullopt;
    const Nanos start = links_.instruments().Now();
    const auto unpacked = unpacker_.Unpack(arrival.slot, sequence);
    if (!unpacked.ok()) return failure_ = unpacked.status();
    if (unpacked->decoded > 0) decoding_ += links_.instruments().Now() - start;
    arrival.count = unpacked->count;
    return unpacked->pack_size;
  }

  void On(const ProbeStartFrame& /*frame*/) {
    if (!stopwatch_) stopwatch_.emplace(links_.instruments().attention());
    probe_start_ = stopwatch_->Present();
  }
  void On(const ProbeEndFrame& frame) {
    if (!stopwatch_) return;
    links_.Post(
        peer_,
        PaceFrame{frame.ring, (stopwatch_->Present() - probe_start_).count(),
                  stopwatch_->Away().count(), decoding_.count()},
        Urgency::kDeferred);
  }

 private:
  Links& links_;
  int peer_;
  Unpacker unpacker_;
  absl::Status failure_;
  Nanos decoding_ = Nanos::zero();
  std::optional<Attention::Stopwatch> stopwatch_;
  Nanos probe_start_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_CODED_READER_H_
