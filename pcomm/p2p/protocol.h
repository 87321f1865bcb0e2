// What travels through the rings of a link.
//
// A small message is one fragment. Anything else is a transfer, numbered by its
// sender, whose record ends with Closed and with nothing else:
//
//   sender                            receiver
//   Announce    ------------------>   waits for a receive; may copy and close
//               <------------------   Accept, with a key if its buffer has one
//   chunks, a put, or a direct copy
//   Sent        ------------------>
//               <------------------   Closed
//
// Until Sent, the sender may Withdraw, and the receiver may ask for that with
// Halt. An exposure is a transfer that is announced and then stays open: its
// receiver puts and gets until it closes it.
//
// Each fragment or Announce spends from the sender's allowance. One that has
// run out says Stalled. If the receiver has no room, it sends an Ask for each
// of its receives instead, and the sender announces their first matches one at
// a time.

#ifndef PCOMM_P2P_PROTOCOL_H_
#define PCOMM_P2P_PROTOCOL_H_

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>
#include <variant>

#include "absl/strings/str_cat.h"
#include "pcomm/datatype/message_type.h"
#include "pcomm/peer/group_table.h"

namespace pcomm::internal {

inline constexpr size_t kEagerLimit = 8 << 10;
inline constexpr size_t kFirstAllowance = 32 << 10;

// What keeping a message costs its receiver, with the matcher's entries.
constexpr size_t CostOf(size_t eager_size) { return 768 + eager_size; }

// What a message is matched by. In a receive, the last two may be wildcards.
struct MatchKey {
  static constexpr int kAnySource = -1;
  static constexpr int64_t kAnyTag = std::numeric_limits<int64_t>::min();
  // The engine's own contexts: for the answers to gets, for messages to all,
  // and for their answers. A loss there is reported to whoever waits for the
  // answer.
  static constexpr uint64_t kReplies = ~uint64_t{0};
  static constexpr uint64_t kToAll = kReplies - 1;
  static constexpr uint64_t kFromAll = kReplies - 2;
  static constexpr bool IsUsers(uint64_t context) { return context < kFromAll; }

  // A group has a context for each of these. A handler's tag is a hash of its
  // name.
  static constexpr uint64_t MessagesOf(uint64_t group) { return group; }
  static constexpr uint64_t ExposuresOf(uint64_t group) { return group + 1; }
  static constexpr uint64_t HandlersOf(uint64_t group) { return group + 2; }
  static constexpr std::array<uint64_t, 3> ContextsOf(uint64_t group) {
    return {MessagesOf(group), ExposuresOf(group), HandlersOf(group)};
  }
  static constexpr uint64_t GroupOf(uint64_t context) {
    return context - context % kContextsPerGroup;
  }
  constexpr bool is_for_handler() const {
    return context == HandlersOf(GroupOf(context));
  }

  uint64_t context = 0;
  int source = 0;
  int64_t tag = 0;

  auto operator<=>(const MatchKey&) const = default;
};

// As in " rank 1 with tag 5", to follow a preposition.
inline std::string Name(const MatchKey& key) {
  return absl::StrCat(
      key.source == MatchKey::kAnySource ? " any rank"
                                         : absl::StrCat(" rank ", key.source),
      key.tag == MatchKey::kAnyTag || key.context == MatchKey::kReplies ||
              key.is_for_handler()
          ? ""
          : absl::StrCat(" with tag ", key.tag));
}

// The header of each slot. It fills the slot's first cache line.
struct FragmentHeader {
  enum Kind : uint8_t {
    kMessage,  // `subject` is its context.
    kChunk,    // `subject` is its transfer.
    kPut,      // `subject` is an exposure, and `tag` the offset in it.
    kControl,  // `subject` is the transfer that it withdraws, or 0.
  };

  uint32_t sequence = 0;  // Across both rings.
  uint32_t type = 0;
  uint64_t subject = 0;
  int64_t tag = 0;
  Kind kind = kMessage;
  uint8_t inline_size = 0;
  alignas(8) std::array<std::byte, 16> inline_bytes = {};
};

struct TypeAnnouncement {
  uint32_t fingerprint = 0;
  TypeShape shape = {};
  static auto Fields(auto& s) { return std::tie(s.fingerprint, s.shape); }
};

struct ReadyToSend {
  uint64_t transfer = 0;
  uint64_t context = 0;
  int64_t tag = 0;
  uint32_t type = 0;
  uint64_t size = 0;
  std::string key = {};  // To the source, or to the exposed memory.
  uint64_t ask = 0;      // If it answers one.
  static auto Fields(auto& s) {
    return std::tie(s.transfer, s.context, s.tag, s.type, s.size, s.key, s.ask);
  }
};

struct Finished {
  uint64_t transfer = 0;
  static auto Fields(auto& s) { return std::tie(s.transfer); }
};

struct Withdrawal {
  enum Stage : uint8_t {
    kMayResume,  // Nothing was sent, and the sender could still go on.
    kUnsent,
    kBegun,
  };
  uint64_t transfer = 0;
  Stage stage = kUnsent;
  static auto Fields(auto& s) { return std::tie(s.transfer, s.stage); }
};

struct OutOfCredit {
  uint64_t allowance = 0;  // The last that the sender has heard of.
  static auto Fields(auto& s) { return std::tie(s.allowance); }
};

struct ClearToSend {
  uint64_t transfer = 0;
  std::string key = {};
  static auto Fields(auto& s) { return std::tie(s.transfer, s.key); }
};

// Turns a withdrawal down, because it would reorder the messages.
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
  kGivenUp,   // By the receiver, after it had begun.
  kRefused,   // The receiver is leaving.
  kDeclined,  // The ask is void. The message stays in its sender's queue.
  kGroupDropped,
};

struct Closed {
  uint64_t transfer = 0;
  Outcome outcome = Outcome::kReceived;
  static auto Fields(auto& s) { return std::tie(s.transfer, s.outcome); }
};

struct CreditGrant {
  uint64_t allowance =
      0;  // In all, since the link was made. It voids all asks.
  static auto Fields(auto& s) { return std::tie(s.allowance); }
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

// Answered by a message in Address::kReplies.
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
                                   Withdrawal, OutOfCredit>;
using ReceiverControl = std::variant<ClearToSend, Resume, Halt, Closed,
                                     CreditGrant, Ask, AskRevoked, GetRequest>;
using ControlMessage =
    std::variant<SenderControl, ReceiverControl, GroupDroppedFrame>;

// How many payload bytes took which way from this rank's side.
struct CopyCounts {
  uint64_t staged = 0;  // Copied into or out of a ring.
  uint64_t direct = 0;  // Copied through a mapping of the peer's region.
  uint64_t put = 0;     // Handed to the carrier where they lay.
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_PROTOCOL_H_
