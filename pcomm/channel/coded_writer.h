#ifndef PCOMM_CHANNEL_CODED_WRITER_H_
#define PCOMM_CHANNEL_CODED_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/compression/compression_policy.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/channel/compression/packer.h"
#include "pcomm/channel/frames.h"
#include "pcomm/memory/pool.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/ring/ring.h"
#include "pcomm/telemetry/wait_clock.h"

namespace pcomm::internal {

// Packs the messages of an OutRing, and decides which of them to compress.
class CodedWriter {
 public:
  CodedWriter(PeerTable& peers, int peer, uint64_t ring,
              std::shared_ptr<Block> block, Packer packer)
      : peers_(peers),
        peer_(peer),
        ring_(ring),
        block_(std::move(block)),
        packer_(std::move(packer)) {}

  // Writes the message that `change` has published in `slot`, packed or not.
  // Without `remote`, it only makes `change` what is to be written later.
  // Returns the bytes that stand for it on the wire, the header's included.
  size_t Write(RemoteMemory* remote, uint32_t slot, PackHead head,
               Publication& change);

  void On(const PaceFrame& frame) {
    policy_.estimator().RecordAnswer(Nanos(frame.between_frames),
                                     Nanos(frame.away));
    policy_.RecordDecoding(Nanos(frame.decoding));
  }
  void OnCredit() {
    --uncredited_;
    if (blocked_since_) blocked_ += blocked_since_->Present();
    blocked_since_.reset();
  }

 private:
  Nanos Now() const { return peers_.telemetry().Now(); }
  size_t Pack(RemoteMemory* remote, uint32_t slot, const PackHead& head,
              Publication& change);

  PeerTable& peers_;
  int peer_;
  uint64_t ring_;
  std::shared_ptr<Block> block_;
  Packer packer_;
  CompressionPolicy policy_;
  uint32_t uncredited_ = 0;
  // This runs while no slot is free.
  std::optional<WaitClock::Stopwatch> blocked_since_;
  Nanos blocked_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_CODED_WRITER_H_
