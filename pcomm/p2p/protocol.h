// This file lists what travels through a link, which is the pair of rings that
// carries one rank's tagged messages to another.
//
// A small message is eager: it is one fragment, and needs no answer. Anything
// else is a transfer. Its sender numbers it, and only Closed ends it:
//
//   sender                            receiver
//   ReadyToSend ------------------>   waits for a receive; may copy and close
//               <------------------   ClearToSend, with a key to its buffer
//   chunks, a put, or a direct copy
//   Finished    ------------------>
//               <------------------   Closed
//
// The receiver copies by itself out of a mapping or a lease. Between hosts it
// may get the data, and then says so in ClearToSend: only Finished tells it
// that the sender had not yet given the memory back to its program.
//
// Until Finished, the sender may send a Withdrawal, and the receiver may ask
// for one with Halt. An exposure is a transfer that is announced and then stays
// open: its receiver puts and gets until it closes it.
//
// Each eager message and each ReadyToSend spends credit:
//
//   sender                            receiver
//   OutOfCredit ------------------>
//               <------------------   CreditGrant, if it has room; or else
//               <------------------   an Ask for each of its receives
//   ReadyToSend for the oldest ask that has a match, one at a time
//
// So a receive gets its message even when others fill the budget. An ask holds
// until it is answered or revoked, so each is sent only once. The notice of a
// dropped group waits behind that group's messages, and until it goes, an ask
// that none of them matches is answered with NoMatch.
//
// history_protocol.h adds the compression of messages and chunks.

#ifndef PCOMM_P2P_PROTOCOL_H_
#define PCOMM_P2P_PROTOCOL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <variant>

#include "pcomm/carrier/lease.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/peer/group_frames.h"

namespace pcomm::internal {

inline constexpr size_t kEagerLimit = 8 << 10;
// Between hosts a transfer costs four more packets. So a message that may be
// buffered is eager up to this size, as long as there is credit for it.
inline constexpr size_t kBufferedLimit = 64 << 10;
// Below this size, to register memory takes longer than to copy it. Above the
// other, it would hold the job's lock for too long.
inline constexpr size_t kSmallestGet = 256 << 10;
inline constexpr size_t kLargestGet = 1 << 30;

inline constexpr size_t kFirstCredit = 32 << 10;

// Returns what keeping a message costs its receiver, with the matcher's
// entries.
constexpr size_t CostOf(size_t eager_size) { return 768 + eager_size; }

// This is the header of each slot. It fills the slot's first cache line.
struct FragmentHeader {
  enum Kind : uint8_t {
    kMessage,  // `subject` is its context.
    kChunk,    // `subject` is its transfer.
    kPut,      // `subject` is an exposure, and `tag` the offset in it.
    kControl,  // `subject` is the transfer that it withdraws, or 0.
    // These two are as the first two, with coded data.
    kCodedMessage,
    kCodedChunk,
    kPadding,  // It only makes a probe longer.
  };

  uint64_t type = 0;
  uint64_t subject = 0;
  int64_t tag = 0;
  uint32_t sequence = 0;  // It counts across both rings.
  Kind kind = kMessage;
  uint8_t inline_size = 0;
  alignas(8) std::array<std::byte, 16> inline_bytes = {};
};

// These control messages go from a sender to a receiver.

// Precedes the first message of each type, so that errors can name it.
struct TypeAnnouncement {
  uint64_t id = 0;
  TypeShape shape = {};
  static auto Fields(auto& s) { return std::tie(s.id, s.shape); }
};

struct ReadyToSend {
  uint64_t transfer = 0;
  uint64_t context = 0;
  int64_t tag = 0;
  uint64_t type = 0;
  uint64_t size = 0;
  // This opens the source, or the exposed region. It may be empty.
  std::string_view memory_key = {};
  uint8_t is_borrowed = 0;  // The sender cannot put from such a source.
  Lease lease = {};
  uint64_t ask = 0;  // It is 0 unless the transfer answers an ask.
  static auto Fields(auto& s) {
    return std::tie(s.transfer, s.context, s.tag, s.type, s.size, s.memory_key,
                    s.is_borrowed, s.lease, s.ask);
  }
};

struct Finished {
  uint64_t transfer = 0;
  static auto Fields(auto& s) { return std::tie(s.transfer); }
};

struct Withdrawal {
  enum Stage : uint8_t {
    kMayResume,  // No data was sent, and the sender could still go on.
    kUnsent,     // No data was sent, and none will be.
    kBegun,
  };

  uint64_t transfer = 0;
  Stage stage = kUnsent;
  static auto Fields(auto& s) { return std::tie(s.transfer, s.stage); }
};

struct OutOfCredit {
  uint64_t limit = 0;  // This is the last grant that the sender has heard of.
  static auto Fields(auto& s) { return std::tie(s.limit); }
};

// Says that the sender has dropped the ask's group, and has nothing left for
// it.
struct NoMatch {
  uint64_t ask = 0;
  static auto Fields(auto& s) { return std::tie(s.ask); }
};

// These go from a receiver to a sender.

struct ClearToSend {
  uint64_t transfer = 0;
  std::string_view memory_key = {};
  uint8_t has_data = 0;  // The receiver has got it by itself.
  static auto Fields(auto& s) {
    return std::tie(s.transfer, s.memory_key, s.has_data);
  }
};

// Turns a withdrawal down, because it would reorder the messages or comes too
// late.
struct Resume {
  uint64_t transfer = 0;
  static auto Fields(auto& s) { return std::tie(s.transfer); }
};

struct Halt {
  uint64_t transfer = 0;
  static auto Fields(auto& s) { return std::tie(s.transfer); }
};

enum class Outcome : uint8_t {
  kReceived,
  kWithdrawn,
  kGivenUp,   // The receiver stopped after it had begun.
  kRefused,   // The receiver is leaving.
  kDeclined,  // The ask is void, and the message stays in its sender's queue.
  kGroupDropped,
};

struct Closed {
  uint64_t transfer = 0;
  Outcome outcome = Outcome::kReceived;
  static auto Fields(auto& s) { return std::tie(s.transfer, s.outcome); }
};

struct CreditGrant {
  uint64_t limit = 0;  // It counts all that was spent since the link was made.
  static auto Fields(auto& s) { return std::tie(s.limit); }
};

struct Ask {
  uint64_t ask = 0;  // Older receives have lower numbers.
  uint64_t context = 0;
  int64_t tag = 0;
  static auto Fields(auto& s) { return std::tie(s.ask, s.context, s.tag); }
};

struct AskRevoked {
  uint64_t ask = 0;
  static auto Fields(auto& s) { return std::tie(s.ask); }
};

// The owner of the exposure answers with a message in MatchKey::kReplies.
struct GetRequest {
  uint64_t exposure = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  int64_t reply_tag = 0;
  static auto Fields(auto& s) {
    return std::tie(s.exposure, s.offset, s.size, s.reply_tag);
  }
};

using SenderControl = std::variant<TypeAnnouncement, ReadyToSend, Finished,
                                   Withdrawal, OutOfCredit, NoMatch>;
using ReceiverControl = std::variant<ClearToSend, Resume, Halt, Closed,
                                     CreditGrant, Ask, AskRevoked, GetRequest>;
using ControlMessage =
    std::variant<SenderControl, ReceiverControl, GroupDroppedFrame,
                 EncoderControl, DecoderControl>;

// Counts the payload bytes that took each way, on this rank's side.
struct CopyCounts {
  uint64_t staged = 0;  // They were copied into or out of a ring.
  uint64_t direct = 0;  // They were copied to or from the peer's memory.
  uint64_t put = 0;     // They were handed to the carrier where they lay.
  uint64_t got = 0;     // The carrier fetched them from where they lay.
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_PROTOCOL_H_
