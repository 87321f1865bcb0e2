// The rings of a link. Each direction has a narrow one and, from the first
// large fragment on, a wide one. Fragments are numbered, so that both make one
// stream.

#ifndef PCOMM_P2P_LINK_RINGS_H_
#define PCOMM_P2P_LINK_RINGS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "pcomm/channel/inbound.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/p2p/protocol.h"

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

  size_t largest_fragment() const;

  // Opens the ring that it takes. If that fails, the peer is given up.
  bool HasRoom(size_t size) {
    OutRing* const ring = RingFor(size).ring;
    if (ring != nullptr && !broken_ && !ring->ending() && !peers_.stopped()) {
      return ring->NextIsFree();
    }
    return HasRoomSlowly(size);
  }
  // As HasRoom, for a writer that has caught up with its reader.
  bool HasAmpleRoom(size_t size);
  // Needs room. Takes `size` bytes from `source`.
  void Write(const FragmentHeader& head, Cursor& source, size_t size);

  Arming Arm();
  bool PrepareNext();
  uint32_t sequence() const { return sequence_; }

  bool AwaitsGrant() const;

  // Nothing more is written.
  void Break() { broken_ = true; }

  // Once the peer is gone: whether a small message did not reach it.
  bool LostMessages() const;

 private:
  struct Ring {
    OutRing* ring = nullptr;
    uint64_t last_message = 0;  // Its number in the ring.
    bool prepared = true;
  };

  Ring& RingFor(size_t size) { return rings_[size > kNarrowCapacity ? 1 : 0]; }
  bool HasRoomSlowly(size_t size);
  void Open(Ring& ring, bool wide);

  PeerTable& peers_;
  Outbound& outbound_;
  int peer_;
  Waitable& user_;
  std::array<Ring, 2> rings_;  // Narrow, wide.
  uint32_t sequence_ = 0;
  bool broken_ = false;
};

class LinkReader {
 public:
  // `user` is signalled when there may be a fragment.
  LinkReader(PeerTable& peers, Inbound& inbound, Waitable& user)
      : peers_(peers), inbound_(inbound), user_(user) {}
  LinkReader(const LinkReader&) = delete;
  LinkReader& operator=(const LinkReader&) = delete;
  ~LinkReader();

  // Gives up the peer if that is no ring for a link.
  void Add(InRing& ring);

  bool HasFragment();
  // These need a fragment. The head is a copy, which the peer cannot change.
  const FragmentHeader& head() const { return head_; }
  std::span<const std::byte> data() const { return data_; }
  void Pop();

  // Whether a note that withdraws the transfer has come behind the next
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
  InRing* next_ = nullptr;  // Has the next fragment.
  FragmentHeader head_;
  std::span<const std::byte> data_;
  uint32_t sequence_ = 0;
  bool broken_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_LINK_RINGS_H_
