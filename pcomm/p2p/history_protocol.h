// Between hosts, the fragments of messages that repeat may travel as frames of
// the codec. A history is one stream of the codec, of which both ends keep the
// last fragments. Its sender numbers it, and only CloseHistory ends it:
//
//   sender                            receiver
//   OpenHistory ------------------>
//               <------------------   HistoryGranted, if it has the memory
//   coded fragments -------------->
//               <------------------   HistoryRecalled: a refusal, at any time
//   CloseHistory ----------------->
//
// The receiver decodes each fragment as it leaves the link, and so in the order
// in which it was encoded. Matching sees only the result. No receive, by
// whatever it does or omits, can therefore break a history.
//
// The sender learns whether the wire is slow by probes; see wire_gauge.h.
//
//   ProbeStart, a fragment or a put, padding, ProbeEnd -->
//               <------------------   Pace, or NoCompression

#ifndef PCOMM_P2P_HISTORY_PROTOCOL_H_
#define PCOMM_P2P_HISTORY_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <variant>

#include "pcomm/codec/element_type.h"
#include "pcomm/codec/frame.h"

namespace pcomm::internal {

// A fragment is coded, or probed, only if it has a size between these.
inline constexpr size_t kSmallestCoded = 2 << 10;
inline constexpr size_t kLargestCoded = 64 << 10;

// A coded fragment is a frame whose stream id names its history, and then the
// bytes that make no whole element. It has at most this size.
inline constexpr size_t kLargestFrame = codec::MaxFrameBytes(kLargestCoded);

struct OpenHistory {
  uint32_t history = 0;
  codec::ElementType type = codec::ElementType::kBytes;
  uint32_t capacity = 0;  // No fragment has more bytes.
  static auto Fields(auto& s) {
    return std::tie(s.history, s.type, s.capacity);
  }
};

struct CloseHistory {
  uint32_t history = 0;
  static auto Fields(auto& s) { return std::tie(s.history); }
};

struct ProbeStart {
  static auto Fields(auto& /*s*/) { return std::tie(); }
};

struct ProbeEnd {
  uint8_t is_last = 0;  // It ends a gauging.
  static auto Fields(auto& s) { return std::tie(s.is_last); }
};

struct HistoryGranted {
  uint32_t history = 0;
  static auto Fields(auto& s) { return std::tie(s.history); }
};

struct HistoryRecalled {
  uint32_t history = 0;
  static auto Fields(auto& s) { return std::tie(s.history); }
};

// Answers a probe for a rank that takes no coded fragments.
struct NoCompression {
  static auto Fields(auto& /*s*/) { return std::tie(); }
};

// Both times are in nanoseconds.
struct Pace {
  int64_t between_probes = 0;
  int64_t away = 0;  // This is the total since the gauging's first probe.
  static auto Fields(auto& s) { return std::tie(s.between_probes, s.away); }
};

using EncoderControl =
    std::variant<OpenHistory, CloseHistory, ProbeStart, ProbeEnd>;
using DecoderControl =
    std::variant<HistoryGranted, HistoryRecalled, NoCompression, Pace>;

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_HISTORY_PROTOCOL_H_
