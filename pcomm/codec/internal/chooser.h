// Finds the shortest payload for the automatic mode without running every
// method on every message.
//
// The chooser remembers what each method made of recent messages. It runs the
// most promising one, and then any other that promises to beat the result. So a
// method that it overrates is found out at once. One that it underrates is
// found out by a trial, in which all methods run: at the start, when the
// payloads change length, and now and then. A trial takes whole messages,
// because a small sample has none of the repeats that lie far apart. Between
// trials, the methods that lost narrowly get a rematch if the data drifts.
//
// It counts bytes and never reads a clock, so the same messages always give the
// same frames.

#ifndef PCOMM_CODEC_INTERNAL_CHOOSER_H_
#define PCOMM_CODEC_INTERNAL_CHOOSER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/frame_header.h"

namespace pcomm::codec::internal {

// A longer payload saves too little to be worth decoding.
constexpr size_t WorthSending(size_t message_bytes) {
  return message_bytes - message_bytes / 64;
}

struct Payload {
  Method method;
  size_t bytes;
};

class Chooser {
 public:
  // Codes `bytes` of the message from `offset` on, overwriting the last result.
  // Returns the payload's length, or nothing if it is not worth sending. The
  // predictor is only ever asked for the whole message.
  using Coder = absl::FunctionRef<std::optional<size_t>(
      Method method, size_t offset, size_t bytes)>;

  // The stream keeps up to `history_depth` messages.
  Chooser(ElementType type, size_t history_depth);

  // Returns the payload that the last call of `coder` wrote, or nothing if the
  // message should go raw. The message is not empty, and the history holds
  // `past_messages`.
  std::optional<Payload> Choose(size_t message_bytes, size_t past_messages,
                                Coder coder);

 private:
  // A payload's length in units of its message's length divided by kWhole.
  using Share = uint64_t;
  static constexpr Share kWhole = 1 << 24;

  struct Candidate {
    void Record(Share share);

    Method method;
    // The share that it promises, or zero if it has yet to run.
    Share expected = 0;
    // Whether it may still run on the current message.
    bool open = false;
  };

  // The work on one message.
  struct Round {
    Method method() const {
      return winner != nullptr ? winner->method : Method::kRaw;
    }

    size_t message_bytes;
    Coder coder;
    // Whether the predictor gains from history that is still filling.
    bool learning;
    // The best result so far, which is raw if there is no winner.
    Candidate* winner = nullptr;
    size_t payload_bytes = 0;
    Share share = kWhole;
    // Whether the coder's last result is the winner's.
    bool written = false;
  };

  static Share ShareOf(size_t payload_bytes, size_t message_bytes);
  static bool Differ(Share a, Share b, Share parts);
  static Share ShareToBeat(const Round& round);

  static void Run(Candidate& candidate, Round& round);
  static void Try(Candidate& candidate, Round& round);
  void RunPromising(Round& round);
  void RunTrial(Round& round);
  void RunRematch(Round& round);
  void WatchForRepeats(Round& round);
  void WatchForChange(const Round& round);
  void PayForTrials(const Round& round);

  bool Applies(Method method, size_t past_messages) const;
  bool WantsPredictor() const;
  Candidate& Find(Method method);

  ElementType type_;
  size_t history_depth_;
  // A trial goes in this order. The likeliest winners are last, because a
  // winner must run again if another method has overwritten its payload.
  std::array<Candidate, 7> candidates_ = {{{Method::kPredict},
                                           {Method::kLz4},
                                           {Method::kShuffleLz4},
                                           {Method::kDeltaLz4},
                                           {Method::kZstd},
                                           {Method::kShuffleZstd},
                                           {Method::kDeltaZstd}}};
  // How many messages the chooser has seen since the last key frame.
  size_t age_ = 0;
  // How many messages in a row have gone to a library.
  size_t library_streak_ = 0;

  // The winner's share at the last trial, by which a change is noticed.
  Share usual_share_ = kWhole;
  // Whether any message since has differed from that even a little.
  bool drifting_ = false;
  // How many messages in a row have differed from it much.
  size_t unusual_streak_ = 0;
  bool trial_due_ = false;
  // Trials are paid for in bytes of messages, so restless data cannot cause
  // many. The price is that of the last trial, or zero before the first.
  uint64_t trial_price_ = 0;
  uint64_t debt_ = 0;
  uint64_t paid_since_trial_ = 0;
  size_t messages_since_trial_ = 0;
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_CHOOSER_H_
