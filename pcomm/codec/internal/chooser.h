// Decides for the automatic mode when zstd would beat the predictor.
//
// The predictor is fast enough to just run. The zstd methods are not, so they
// are tried on a small sample: at the start, when the data changes character,
// and now and then. It counts bytes and never reads a clock, so the same
// messages always give the same frames.

#ifndef PCOMM_CODEC_INTERNAL_CHOOSER_H_
#define PCOMM_CODEC_INTERNAL_CHOOSER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/internal/library_coder.h"

namespace pcomm::codec::internal {

// A longer payload saves too little to be worth decoding.
constexpr size_t WorthSending(size_t message_bytes) {
  return message_bytes - message_bytes / 64;
}

// For each message, call the methods in the order below. No message is empty.
class Chooser {
 public:
  explicit Chooser(size_t element_bytes) : element_bytes_(element_bytes) {}

  // False for most messages while the predictor keeps losing.
  bool WantsPredictor() const;
  void RecordPredictor(size_t payload_bytes, size_t message_bytes,
                       bool warming_up);

  // The method that promises to beat both the predictor and raw, if any.
  std::optional<Method> Pick(Bytes message, Past past, LibraryCoder& library);
  void RecordLibrary(Method method, size_t payload_bytes, size_t message_bytes);

 private:
  // A payload's length in units of its message's length divided by kWhole.
  using Share = uint64_t;
  static constexpr Share kWhole = 1 << 16;

  struct Candidate {
    Method method;
    // What it made of the sample, or zero if it has yet to see one.
    Share sampled = 0;
  };

  static Share ShareOf(size_t payload_bytes, size_t message_bytes);
  static bool IsMuchWorse(Share share, Share before);
  bool TakeTrial(size_t message_bytes);
  void Sample(Bytes message, Past past, LibraryCoder& library);

  size_t element_bytes_;
  std::array<Candidate, 3> candidates_ = {
      {{Method::kZstd}, {Method::kShuffleZstd}, {Method::kDeltaZstd}}};
  // The last whole message's share over its sample's, which is taken to hold
  // for every candidate.
  Share correction_ = kWhole;
  Share predictor_share_ = kWhole;
  bool warming_up_ = false;
  // How many messages in a row have gone to a library.
  size_t library_streak_ = 0;

  // Whether the candidates' shares are out of date.
  bool stale_ = true;
  // Trials are paid for by messages, so restless data cannot cause many.
  size_t trials_owed_ = 0;
  size_t quiet_periods_ = 0;
  size_t messages_unspent_ = 0;
  size_t bytes_unspent_ = 0;
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_CHOOSER_H_
