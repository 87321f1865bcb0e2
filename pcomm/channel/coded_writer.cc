#include "pcomm/channel/coded_writer.h"

#include <cstddef>
#include <cstdint>

#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/channel/compression/packer.h"
#include "pcomm/channel/frames.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {

size_t CodedWriter::Write(RemoteMemory* remote, uint32_t slot, PackHead head,
                          Publication& change) {
  const Coding& coding = packer_.layout().coding();
  const bool automatic = coding.compression == codec::Mode::kAuto;
  const bool compresses = automatic ? policy_.ShouldCompress(Now())
                                    : coding.compression != codec::Mode::kRaw;
  head.has_frames = compresses ? 1 : 0;
  const size_t size = compresses || coding.packs_always()
                          ? Pack(remote, slot, head, change)
                          : change.size;
  if (remote != nullptr) {
    const bool probes =
        automatic && !compresses &&
        policy_.estimator().RecordWrite(Now(), change.size, blocked_);
    if (probes) SendFrame(peers_, peer_, ProbeStartFrame{ring_});
    remote->Write(block_, change);
    if (probes)
      SendFrame(peers_, peer_, ProbeEndFrame{ring_}, Urgency::kAfterWrites);
  }
  if (++uncredited_ == packer_.layout().ring().depth && automatic) {
    blocked_since_.emplace(peers_.telemetry().wait_clock());
  }
  return size;
}

size_t CodedWriter::Pack(RemoteMemory* remote, uint32_t slot,
                         const PackHead& head, Publication& change) {
  Nanos start = Now();
  size_t ahead = 0;
  const Packer::Stretch last =
      packer_.Pack(slot, head, [&](Packer::Stretch stretch) {
        ahead += stretch.size;
        if (remote == nullptr) return;
        const Nanos pause = Now();
        remote->Put({block_, stretch.offset, stretch.size}, stretch.offset);
        remote->Hasten();
        start += Now() - pause;
      });
  if (head.has_frames != 0) {
    policy_.RecordEncoding(change.size, ahead + last.size, Now() - start);
  }
  const size_t unsent = remote == nullptr ? ahead : 0;
  change.offset = last.offset - unsent;
  change.size = unsent + last.size;
  return ahead + last.size;
}

}  // namespace pcomm::internal
