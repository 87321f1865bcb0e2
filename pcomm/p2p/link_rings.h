// These are the rings of a link. Each direction has a narrow one and, from the
// first large fragment on, a wide one. Fragments are numbered, so that both
// rings make one stream. All calls need the job's lock.

#ifndef PCOMM_P2P_LINK_RINGS_H_
#define PCOMM_P2P_LINK_RINGS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/inbound.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

inline constexpr size_t kNarrowCapacity = 7 * kCacheLine;

class LinkWriter {
 public:
  // `user` is signalled when there may be room.
  LinkWriter(PeerTable& peers, Outbound& outbound, int peer, Waitable& user)
      : peers_(peers), outbound_(outbound), peer_(peer), user_(user) {}
  LinkWriter(const LinkWriter&) = delete;
  LinkWriter& operator=(const LinkWriter&) = delete;
  ~LinkWriter();

  // Opens the ring that takes fragments of this size, unless it is open or the
  // link is broken. After a failure it can be tried again.
  absl::Status OpenFor(size_t size);

  // Returns how many of the bytes that are `left` of a stream go into its next
  // fragment. Without memory for the wide ring, a stream uses the narrow one.
  size_t ChunkSize(size_t left);

  [[gnu::always_inline]] bool HasRoom(size_t size) {
    OutRing* const ring = RingFor(size).ring;
    return ring != nullptr && !ring->protocol().ending() && !broken() &&
           ring->NextIsFree();
  }

  // Returns whether a writer that has caught up with its reader should go on.
  bool HasAmpleRoom(size_t size);

  // Takes `size` bytes from `source`. There must be room.
  void Write(const FragmentHeader& header, Cursor& source, size_t size);

  // These two write in place. The first returns the next slot of the wide ring,
  // where there must be room, and the second sends `size` bytes of it.
  std::span<std::byte> WideSlot();
  void SendWideSlot(const FragmentHeader& header, size_t size);

  Arming Arm();

  // Spends idle time on the next slot. Returns false if there is nothing to do.
  bool PrepareNext();

  uint32_t sequence() const { return sequence_; }
  bool AwaitsGrant() const;

  // Nothing more is written after this.
  void Break() { broken_ = true; }
  bool broken() const { return broken_ || peers_.stopped(); }

  // Once the peer is gone, returns whether an eager message did not reach it.
  bool LostMessages() const;

 private:
  struct Ring {
    OutRing* ring = nullptr;
    uint64_t last_message = 0;  // This is that message's number in the ring.
    bool prepared = true;
  };

  Ring& RingFor(size_t size) { return rings_[size > kNarrowCapacity ? 1 : 0]; }

  // Sends the ring's next slot, which has been written since `start`.
  void SendNext(Ring& chosen, const FragmentHeader& header, size_t size,
                bool is_inline, Nanos start);

  PeerTable& peers_;
  Outbound& outbound_;
  int peer_;
  Waitable& user_;
  std::array<Ring, 2> rings_;  // The narrow one comes first.
  uint32_t sequence_ = 0;
  bool broken_ = false;
  bool streams_narrowly_ = false;
};

class LinkReader {
 public:
  // `user` is signalled when there may be a fragment.
  LinkReader(PeerTable& peers, Inbound& inbound, Waitable& user)
      : peers_(peers), inbound_(inbound), user_(user) {}
  LinkReader(const LinkReader&) = delete;
  LinkReader& operator=(const LinkReader&) = delete;
  ~LinkReader();

  // Rejects the peer if that is no ring for a link.
  void Add(InRing& ring);

  bool HasFragment();

  // These need a fragment. The header is a copy, which the peer cannot change.
  const FragmentHeader& header() const { return header_; }
  std::span<const std::byte> data() const { return data_; }
  void Pop();

  // No fragment is found after this, so that none passes for one that is lost.
  void Break() { broken_ = true; }

  // Returns whether the transfer's withdrawal has come behind the next
  // fragment.
  bool HasWithdrawalOf(uint64_t transfer) const;

  Arming Arm();

 private:
  std::span<InRing* const> rings() const { return {rings_.data(), count_}; }

  PeerTable& peers_;
  Inbound& inbound_;
  Waitable& user_;
  std::array<InRing*, 2> rings_ = {};
  size_t count_ = 0;
  InRing* next_ = nullptr;  // This ring has the next fragment.
  FragmentHeader header_;
  std::span<const std::byte> data_;
  uint32_t sequence_ = 0;
  uint32_t found_in_a_row_ = 0;
  bool broken_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_LINK_RINGS_H_
