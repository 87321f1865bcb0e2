// The rings of a link. Each direction has a narrow one and, from the first
// large parcel on, a wide one. Parcels are numbered, so that both make one
// stream.

#ifndef PCOMM_ENGINE_MAIL_LINK_RINGS_H_
#define PCOMM_ENGINE_MAIL_LINK_RINGS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "pcomm/engine/inbound.h"
#include "pcomm/engine/mail/cursor.h"
#include "pcomm/engine/mail/notes.h"
#include "pcomm/engine/outbound.h"

namespace pcomm::internal {

inline constexpr size_t kNarrowCapacity = 7 * kCacheLine;

class LinkWriter {
 public:
  // `user` is signalled when there may be room.
  LinkWriter(Links& links, Outbound& outbound, int peer, Waitable& user)
      : links_(links), outbound_(outbound), peer_(peer), user_(user) {}
  LinkWriter(const LinkWriter&) = delete;
  LinkWriter& operator=(const LinkWriter&) = delete;
  ~LinkWriter();

  size_t largest_parcel() const;

  // Opens the ring that it takes. If that fails, the peer is given up.
  bool HasRoom(size_t size) {
    OutRing* const ring = RingFor(size).ring;
    if (ring != nullptr && !broken_ && !ring->ending() && !links_.stopped()) {
      return ring->NextIsFree();
    }
    return HasRoomSlowly(size);
  }
  // As HasRoom, for a writer that has caught up with its reader.
  bool HasAmpleRoom(size_t size);
  // Needs room. Takes `size` bytes from `source`.
  void Write(const ParcelHead& head, Cursor& source, size_t size);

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

  Links& links_;
  Outbound& outbound_;
  int peer_;
  Waitable& user_;
  std::array<Ring, 2> rings_;  // Narrow, wide.
  uint32_t sequence_ = 0;
  bool broken_ = false;
};

class LinkReader {
 public:
  // `user` is signalled when there may be a parcel.
  LinkReader(Links& links, Inbound& inbound, Waitable& user)
      : links_(links), inbound_(inbound), user_(user) {}
  LinkReader(const LinkReader&) = delete;
  LinkReader& operator=(const LinkReader&) = delete;
  ~LinkReader();

  // Gives up the peer if that is no ring for a link.
  void Add(InRing& ring);

  bool HasParcel();
  // These need a parcel. The head is a copy, which the peer cannot change.
  const ParcelHead& head() const { return head_; }
  std::span<const std::byte> data() const { return data_; }
  void Pop();

  // Whether a note that withdraws the transfer has come behind the next parcel.
  bool HasWithdrawalOf(uint64_t transfer) const;

  Arming Arm();

 private:
  std::span<InRing* const> rings() const { return {rings_.data(), count_}; }

  Links& links_;
  Inbound& inbound_;
  Waitable& user_;
  std::array<InRing*, 2> rings_ = {};
  size_t count_ = 0;
  InRing* next_ = nullptr;  // Has the next parcel.
  ParcelHead head_;
  std::span<const std::byte> data_;
  uint32_t sequence_ = 0;
  bool broken_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_MAIL_LINK_RINGS_H_
