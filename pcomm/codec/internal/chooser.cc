#include "pcomm/codec/internal/chooser.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/internal/model.h"

namespace pcomm::codec::internal {
namespace {

// A trial sees a longer message through windows, which bounds its delay. Each
// window is as long as zstd looks back at level 1.
constexpr size_t kWindows = 8;
constexpr size_t kWindowBytes = 512 << 10;
constexpr size_t kMaxTrialBytes = kWindows * kWindowBytes;

// A trial is paid for once this many times its message's bytes have passed.
constexpr uint64_t kMessagesPerTrial = 128;
// The libraries take about this long to start, however short the message is.
constexpr size_t kMinTrialBytes = 4096;
// A message that goes to a library is slow anyway, and so pays for more.
constexpr uint64_t kLibraryPayment = 8;
constexpr uint64_t kMaxTrialsOwed = 4;
// Steady data gets a trial after this many could have been paid for.
constexpr uint64_t kQuietPeriods = 4;

// Close rivals run again this many messages after a trial, and then whenever
// the count has doubled.
constexpr size_t kFirstRematch = 8;
// lz4 looks for new repeats once in this many messages.
constexpr size_t kMessagesPerWatch = 16;

// While the predictor loses, it runs for this many messages in each period,
// which is enough to notice when it would win again.
constexpr size_t kPredictorProbes = 2;
constexpr size_t kPredictorProbePeriod = 16;
// It always runs this often first, as its history may only need to refill.
constexpr size_t kPredictorPatience = 8;

uint64_t TrialPrice(size_t message_bytes) {
  return kMessagesPerTrial *
         std::clamp(message_bytes, kMinTrialBytes, kMaxTrialBytes);
}

}  // namespace

Chooser::Chooser(ElementType type, size_t history_depth)
    : type_(type), history_depth_(history_depth) {}

std::optional<Payload> Chooser::Choose(size_t message_bytes,
                                       size_t past_messages, Coder coder) {
  Round round = {
      .message_bytes = message_bytes,
      .coder = coder,
      .learning = past_messages > 0 && past_messages < history_depth_};
  for (Candidate& candidate : candidates_) {
    candidate.open = Applies(candidate.method, past_messages);
  }
  age_ = past_messages == 0 && history_depth_ > 0 ? 0 : age_ + 1;

  Candidate& predictor = Find(Method::kPredict);
  if (predictor.open && WantsPredictor()) Run(predictor, round);
  // The first message is a trial, which the second completes with the methods
  // that need a message before it.
  if (trial_price_ == 0) RunTrial(round);
  for (Candidate& candidate : candidates_) {
    if (candidate.open && candidate.expected == 0) Try(candidate, round);
  }
  RunPromising(round);
  RunRematch(round);

  WatchForChange(round);
  WatchForRepeats(round);
  if (trial_due_ && debt_ <= (kMaxTrialsOwed - 1) * TrialPrice(message_bytes)) {
    RunTrial(round);
  }

  const bool library = round.winner != nullptr && round.winner != &predictor;
  library_streak_ = library ? library_streak_ + 1 : 0;
  PayForTrials(round);
  ++messages_since_trial_;

  if (round.winner == nullptr) return std::nullopt;
  const Method method = round.method();
  const std::optional<size_t> bytes =
      round.written ? round.payload_bytes : coder(method, 0, message_bytes);
  if (!bytes) return std::nullopt;
  return Payload{method, *bytes};
}

// Good news counts at once and bad news by halves, so that one odd message does
// not rule a method out until the next trial.
void Chooser::Candidate::Record(Share share) {
  expected =
      expected == 0 ? share : std::min(share, (expected + share + 1) / 2);
}

Chooser::Share Chooser::ShareOf(size_t payload_bytes, size_t message_bytes) {
  return std::max<Share>(1, payload_bytes * kWhole / message_bytes);
}

// Whether they differ by more than one part in `parts`.
bool Chooser::Differ(Share a, Share b, Share parts) {
  const Share low = std::min(a, b);
  return std::max(a, b) > low + low / parts + kWhole / 512;
}

// Another run takes time, so it must promise to win by a margin, and by a wider
// one against a predictor that is still learning.
Chooser::Share Chooser::ShareToBeat(const Round& round) {
  const bool learning = round.learning && round.method() == Method::kPredict;
  return round.share - round.share / (learning ? 16 : 50);
}

// Runs `candidate` on the whole message.
void Chooser::Run(Candidate& candidate, Round& round) {
  const std::optional<size_t> bytes =
      round.coder(candidate.method, 0, round.message_bytes);
  const Share share = bytes ? ShareOf(*bytes, round.message_bytes) : kWhole;
  candidate.Record(share);
  candidate.open = false;
  // The predictor decodes several times faster, so it wins a close race.
  const bool against_predictor = round.method() == Method::kPredict;
  round.written =
      bytes && share < round.share - (against_predictor ? round.share / 50 : 0);
  if (!round.written) return;
  round.winner = &candidate;
  round.payload_bytes = *bytes;
  round.share = share;
}

// Finds out what `candidate` promises, in a bounded time if it is a library.
void Chooser::Try(Candidate& candidate, Round& round) {
  if (round.message_bytes <= kMaxTrialBytes ||
      candidate.method == Method::kPredict) {
    Run(candidate, round);
    return;
  }
  const size_t stride = round.message_bytes / kWindows;
  size_t bytes = 0;
  for (size_t window = 0; window < kWindows; ++window) {
    const size_t at = window * stride + (stride - kWindowBytes) / 2;
    bytes +=
        round.coder(candidate.method, at - at % kCacheLineBytes, kWindowBytes)
            .value_or(kWindowBytes);
  }
  candidate.Record(ShareOf(bytes, kMaxTrialBytes));
  round.written = false;
}

void Chooser::RunPromising(Round& round) {
  while (true) {
    Candidate* next = nullptr;
    Share least = ShareToBeat(round);
    for (Candidate& candidate : candidates_) {
      if (candidate.open && candidate.expected < least) {
        next = &candidate;
        least = candidate.expected;
      }
    }
    if (next == nullptr) return;
    Run(*next, round);
  }
}

void Chooser::RunTrial(Round& round) {
  for (Candidate& candidate : candidates_) {
    if (candidate.open) Try(candidate, round);
  }
  RunPromising(round);
  usual_share_ = round.share;
  trial_due_ = false;
  trial_price_ = TrialPrice(round.message_bytes);
  debt_ += trial_price_;
  paid_since_trial_ = 0;
  messages_since_trial_ = 0;
  unusual_streak_ = 0;
  drifting_ = false;
}

// Data that drifts can take a close rival past a winner that changes little.
void Chooser::RunRematch(Round& round) {
  if (!drifting_ || round.winner == nullptr ||
      messages_since_trial_ < kFirstRematch ||
      !std::has_single_bit(messages_since_trial_)) {
    return;
  }
  // A library costs several runs of the predictor, and so must be closer to it.
  const Share close =
      round.share + round.share / (round.method() == Method::kPredict ? 8 : 4);
  for (Candidate& candidate : candidates_) {
    if (candidate.open && candidate.expected < close) Try(candidate, round);
  }
  RunPromising(round);
}

// Repeats can set in while the winner's payloads stay as long as they were. lz4
// takes next to no time where it finds none, so it keeps watch between trials,
// and looks as soon as the payloads change.
void Chooser::WatchForRepeats(Round& round) {
  if ((messages_since_trial_ + 1) % kMessagesPerWatch != 0 &&
      unusual_streak_ != 1)
    return;
  Candidate& lz4 = Find(Method::kLz4);
  constexpr Share kUseless = kWhole - kWhole / 16;
  if (!lz4.open || lz4.expected < kUseless) return;
  Try(lz4, round);
  if (lz4.expected < kUseless) trial_due_ = true;
}

void Chooser::WatchForChange(const Round& round) {
  // A trial says little about a message that is much longer than its own.
  if (TrialPrice(round.message_bytes) > 2 * trial_price_) trial_due_ = true;
  // Payloads are bound to grow at a key frame, and to shrink while a method
  // gains from the history that fills after it.
  if (age_ == 0) return;
  const Method method = round.method();
  if ((method == Method::kPredict && age_ <= history_depth_ + 1) ||
      (IsDelta(method) && age_ == 1)) {
    usual_share_ = std::min(usual_share_, round.share);
  }
  if (Differ(round.share, usual_share_, 32)) drifting_ = true;
  unusual_streak_ =
      Differ(round.share, usual_share_, 4) ? unusual_streak_ + 1 : 0;
  // A break in the data, such as a reordering, upsets the predictor only until
  // the break has left the history.
  if (unusual_streak_ > (method == Method::kPredict ? kPredictorPatience : 0)) {
    trial_due_ = true;
  }
}

void Chooser::PayForTrials(const Round& round) {
  const uint64_t payment =
      round.message_bytes * (library_streak_ > 0 ? kLibraryPayment : 1);
  debt_ -= std::min(debt_, payment);
  paid_since_trial_ += payment;
  if (paid_since_trial_ >= kQuietPeriods * trial_price_) trial_due_ = true;
}

bool Chooser::Applies(Method method, size_t past_messages) const {
  if (method == Method::kPredict) return MaxOrder(type_) > 0;
  if (IsDelta(method)) return past_messages > 0;
  // A shuffle leaves single bytes as they are.
  return ElementBytes(type_) > 1 || method == Method::kLz4 ||
         method == Method::kZstd;
}

bool Chooser::WantsPredictor() const {
  return library_streak_ < kPredictorPatience ||
         library_streak_ % kPredictorProbePeriod < kPredictorProbes;
}

Chooser::Candidate& Chooser::Find(Method method) {
  return *std::ranges::find(candidates_, method, &Candidate::method);
}

}  // namespace pcomm::codec::internal
