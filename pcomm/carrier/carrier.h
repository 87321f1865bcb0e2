// A carrier is the seam between the protocols and whatever moves bytes.
//
// A carrier gives the engine two things for each peer: an ordered, reliable
// stream of small frames, and a way into memory that the peer has registered.
// Peers are named by their rank in the job. No call blocks: what cannot go yet
// is queued and retried. A failure of a link is never a call's result; it
// comes once, as an event, after all that the link had delivered. Calls are
// made under the job's lock, but for NeedsPoll.

#ifndef PCOMM_CARRIER_CARRIER_H_
#define PCOMM_CARRIER_CARRIER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/carrier/lease.h"
#include "pcomm/memory/pool.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {

inline constexpr size_t kMaxFrameSize = 3 << 10;

// No carrier keeps more for a link: two lifelines and two of UCX's sockets, or
// two Unix sockets and a pidfd.
inline constexpr size_t kDescriptorsPerPeer = 4;

enum class Urgency {
  kNow,
  kAfterWrites,  // Also, it must not overtake an earlier RemoteMemory::Write.
  kDeferred,     // It may wait to share a packet, at most until a Poll::kFull.
};

enum class Departure {
  kLeft,     // It said goodbye.
  kFailed,   // It did not.
  kUnknown,  // It was gone before the link was made.
};

enum class Safety {
  kOnItsWay,   // It arrives without this rank's help, while the process lives.
  kDelivered,  // It arrives even if the process ends.
};

enum class Poll {
  kQuick,  // It looks only where there is a sign of news.
  kFull,   // It looks everywhere, at the price of a system call.
};

// Keeps a block open to one peer. Shared memory stays open without it, since a
// mapping cannot be revoked.
class Registration {
 public:
  virtual ~Registration() = default;

  // Returns whether the peer's writes pass through this rank's carrier. If so,
  // each is reported by OnWritten, and none lands once the registration is
  // gone.
  virtual bool mediated() const = 0;
};

struct Registered {
  std::unique_ptr<Registration> registration;
  std::string key;  // The peer passes this to Attach.
};

// Gives access to a peer's block.
class RemoteMemory {
 public:
  virtual ~RemoteMemory() = default;

  // Returns the block itself on a carrier that shares memory, and null on the
  // others.
  virtual std::byte* mapped() const { return nullptr; }

  // On the others, this repeats `change` from `source` at the same offsets in
  // the peer's block. The bytes must stay as they are until the peer has seen
  // the flag, which lands after them and after every earlier Put to that peer.
  virtual void Write(const std::shared_ptr<Block>& /*source*/,
                     const Publication& /*change*/) {}

  // Does the same with no flag: a later Write tells the peer.
  virtual void Put(const Slice& /*source*/, size_t /*offset*/) {}

  // Where Carrier::CanGet holds, this starts to fill `target` from the peer's
  // block. That is done once Carrier::IsFlushed holds for the result.
  virtual uint64_t Get(const Slice& /*target*/, size_t /*offset*/) { return 0; }

  // Returns once the last Get writes no more. That needs the network, but not
  // the peer's process. If the network stays silent, the link fails.
  virtual void StopGetting() {}

  // Moves queued writes on, amid long work. Advance must follow that work.
  virtual void Hasten() {}
};

// Receives what Carrier::Advance finds. It may call back into the carrier.
class CarrierEvents {
 public:
  virtual void OnFrame(int peer, std::string_view frame) = 0;
  virtual void OnWritten(int peer, uint64_t token) = 0;
  // `cause` is for Departure::kFailed and kUnknown.
  virtual void OnLost(int peer, Departure departure,
                      const absl::Status& cause) = 0;

 protected:
  ~CarrierEvents() = default;
};

// Says how the rank may sleep, as far as one carrier is concerned.
struct SleepPlan {
  int descriptor = -1;         // It turns readable when there is news.
  int second_descriptor = -1;  // So does this, if there is one.
  Nanos longest = kForever;
};

class Carrier {
 public:
  virtual ~Carrier() = default;

  virtual bool shares_memory() const = 0;

  // Returns the name that users see: "shm", "ucx-put" or "ucx-chunked".
  virtual std::string_view NameOfLink(int peer) = 0;

  // Returns lines for people on how the link carries writes, and why.
  virtual std::string DescribeLink(int /*peer*/) { return ""; }

  // Makes the link, so that the peer's end is noticed. Any other call that
  // names a peer does so too.
  virtual void Connect(int peer) = 0;

  // Gives up a peer: nothing more is delivered, and OnLost reports `cause`.
  virtual void Disconnect(int peer, absl::Status cause) = 0;

  virtual void SendFrame(int peer, std::string_view frame, Urgency urgency) = 0;
  virtual size_t CountDeferred(int /*peer*/) { return 0; }
  virtual void SendDeferred(int /*peer*/) {}

  // Once IsFlushed holds for the mark that Flush returned, all that was sent
  // or written before is as `safe` as was asked.
  virtual uint64_t Flush(int peer, Safety safe) = 0;
  virtual bool IsFlushed(int peer, uint64_t mark) = 0;

  // The engine scrubs the pool, but allocates through the carrier.
  virtual Pool& pool() = 0;

  // Blocks, registrations and remote memory must not outlive the carrier.
  virtual absl::StatusOr<std::shared_ptr<Block>> Allocate(size_t size) {
    return pool().Allocate(size);
  }
  // Returns a block over memory from elsewhere, which `owner` keeps alive, or
  // null on a carrier that shares memory. Without an owner the block serves
  // only for gets, and a peer's get does no harm once the memory is gone.
  virtual absl::StatusOr<std::shared_ptr<Block>> Adopt(
      std::span<std::byte> /*bytes*/, const std::shared_ptr<void>& /*owner*/) {
    return nullptr;
  }
  virtual absl::StatusOr<Registered> Register(int peer, const Slice& slice,
                                              uint64_t token) = 0;
  virtual absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(
      int peer, std::string_view key, size_t size) = 0;

  // Returns whether a card moves the bytes of a get, with no help from either
  // process.
  virtual bool CanGet(int /*peer*/) { return false; }

  // These three are for a carrier that shares memory; see lease.h. StartLease
  // may give none. A read is no good if its lease has ended or the kernel
  // refuses.
  virtual Lease StartLease(const std::byte* /*bytes*/) { return {}; }
  virtual LeaseState EndLease(const Lease& /*lease*/) {
    return LeaseState::kFree;
  }
  virtual void ReadLeases(int /*peer*/, std::span<LeaseRead> /*reads*/) {}

  // Returns whether a Poll::kQuick may find something. It is cheap, and needs
  // no lock.
  virtual bool NeedsPoll() const = 0;

  // Moves queued work on and reports news. Returns whether anything happened.
  virtual bool Advance(Poll poll, CarrierEvents& events) = 0;

  // Call this just before sleeping. It sends what was deferred.
  virtual SleepPlan PrepareToSleep() = 0;

  // This is not OK while a shortage on this rank keeps new peers from reaching
  // it.
  virtual absl::Status health() const { return absl::OkStatus(); }

  // Takes no more links, and tells each peer that this rank has left.
  virtual void SayGoodbye() = 0;
  virtual bool GoodbyesAreFlushed() = 0;

  // Ends all links at once. Memory stays valid; nothing else may be called.
  virtual void Stop() = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CARRIER_CARRIER_H_
