// `pcomm run` and its ranks speak this protocol.
//
// Each join is one connection from every rank; the k-th connections of all
// ranks belong together. A rank says Hello, and then, for each round of the
// all-gather, sends a Share and gets either Gathered or Refusal. A Refusal ends
// the join. Records travel by RecordSocket, encoded as in base/wire.h.

#ifndef PCOMM_BOOT_LAUNCHER_PROTOCOL_H_
#define PCOMM_BOOT_LAUNCHER_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>

#include "absl/status/status.h"

namespace pcomm::internal::launcher {

inline constexpr char kRankVariable[] = "PCOMM_RANK";
inline constexpr char kSizeVariable[] = "PCOMM_SIZE";
// This variable holds the abstract name of the launcher's socket.
inline constexpr char kSocketVariable[] = "PCOMM_LAUNCHER";

// The encodings of Hello and Refusal are the same in every version.
inline constexpr uint32_t kVersion = 1;

inline constexpr size_t kMaxShareSize = 64 << 10;
// A record holds at most this much besides shares.
inline constexpr size_t kMaxOverhead = 4 << 10;

struct Hello {
  uint32_t version;
  uint32_t rank;
  static auto Fields(auto& s) { return std::tie(s.version, s.rank); }
};

struct Share {
  std::string_view bytes;
  static auto Fields(auto& s) { return std::tie(s.bytes); }
};

// The rank's time has run out. Only the launcher knows who is missing, so it
// answers with a Refusal, unless the round has ended meanwhile.
struct GiveUp {
  static auto Fields(auto&) { return std::tie(); }
};

// The rank is about to exit on purpose. This has a connection of its own, and
// gets no answer.
struct Abort {
  uint32_t rank;
  static auto Fields(auto& s) { return std::tie(s.rank); }
};

using Request = std::variant<Hello, Share, GiveUp, Abort>;

struct Refusal {
  absl::StatusCode code;
  std::string message;
  static auto Fields(auto& s) { return std::tie(s.code, s.message); }
};

// This holds all ranks' shares, in rank order.
struct Gathered {
  std::string_view bytes;
  static auto Fields(auto& s) { return std::tie(s.bytes); }
};

using Reply = std::variant<Refusal, Gathered>;

}  // namespace pcomm::internal::launcher

#endif  // PCOMM_BOOT_LAUNCHER_PROTOCOL_H_
