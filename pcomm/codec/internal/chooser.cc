#include "pcomm/codec/internal/chooser.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/internal/library_coder.h"

namespace pcomm::codec::internal {
namespace {

constexpr size_t kSampleBytes = 4096;
constexpr size_t kSamplePieces = 4;
using SampleBuffer = std::array<uint8_t, kSampleBytes>;

// One trial is paid for once both of these have passed.
constexpr size_t kMessagesPerTrial = 32;
constexpr size_t kBytesPerTrial = 256 * kSampleBytes;
constexpr size_t kMaxTrialsOwed = 4;
// Steady data gets a trial after this many could have been paid for.
constexpr size_t kQuietPeriods = 4;

// While the predictor loses, it runs for this many messages in each period,
// which is enough to notice when it would win again.
constexpr size_t kPredictorProbes = 2;
constexpr size_t kPredictorProbePeriod = 16;
// It always runs this often first, as its history may only need to refill.
constexpr size_t kPredictorPatience = 8;

// Whole elements from the middle of each quarter of the message.
Bytes TakeSample(Bytes message, size_t element_bytes, SampleBuffer& buffer) {
  if (message.size() <= kSampleBytes) return message;
  constexpr size_t kPieceBytes = kSampleBytes / kSamplePieces;
  const size_t stride = message.size() / kSamplePieces;
  for (size_t piece = 0; piece < kSamplePieces; ++piece) {
    const size_t at = piece * stride + (stride - kPieceBytes) / 2;
    std::copy_n(&message[at - at % element_bytes], kPieceBytes,
                &buffer[piece * kPieceBytes]);
  }
  return buffer;
}

}  // namespace

Chooser::Share Chooser::ShareOf(size_t payload_bytes, size_t message_bytes) {
  return std::max<Share>(1, payload_bytes * kWhole / message_bytes);
}

bool Chooser::IsMuchWorse(Share share, Share before) {
  return share > before + before / 4 + kWhole / 64;
}

bool Chooser::WantsPredictor() const {
  return library_streak_ < kPredictorPatience || stale_ ||
         library_streak_ % kPredictorProbePeriod < kPredictorProbes;
}

void Chooser::RecordPredictor(size_t payload_bytes, size_t message_bytes,
                              bool warming_up) {
  const Share share = ShareOf(payload_bytes, message_bytes);
  if (IsMuchWorse(share, predictor_share_)) stale_ = true;
  predictor_share_ = share;
  warming_up_ = warming_up;
}

std::optional<Method> Chooser::Pick(Bytes message, Past past,
                                    LibraryCoder& library) {
  if (TakeTrial(message.size())) {
    for (Candidate& candidate : candidates_) candidate.sampled = 0;
  }
  Sample(message, past, library);
  // The libraries are several times slower, so they must win by a margin, and
  // by a wider one against a predictor that gains already and is still
  // learning.
  const bool learning =
      warming_up_ && !past.empty() && predictor_share_ < kWhole;
  Share best = predictor_share_ - predictor_share_ / (learning ? 8 : 50);
  std::optional<Method> winner;
  for (const Candidate& candidate : candidates_) {
    const Share share = candidate.sampled * correction_ / kWhole;
    if (share < best && !(IsDelta(candidate.method) && past.empty())) {
      best = share;
      winner = candidate.method;
    }
  }
  library_streak_ = winner ? library_streak_ + 1 : 0;
  return winner;
}

void Chooser::RecordLibrary(Method method, size_t payload_bytes,
                            size_t message_bytes) {
  const Share actual = ShareOf(payload_bytes, message_bytes);
  const Share sampled =
      std::ranges::find(candidates_, method, &Candidate::method)->sampled;
  const Share expected = sampled * correction_ / kWhole;
  // After one message a gap is the sample's error; later it is a change.
  if (library_streak_ > 1 && IsMuchWorse(actual, expected)) stale_ = true;
  correction_ = std::max<Share>(1, actual * kWhole / sampled);
}

bool Chooser::TakeTrial(size_t message_bytes) {
  bytes_unspent_ += message_bytes;
  if (++messages_unspent_ >= kMessagesPerTrial &&
      bytes_unspent_ >= kBytesPerTrial) {
    messages_unspent_ = 0;
    bytes_unspent_ = 0;
    if (trials_owed_ > 0) --trials_owed_;
    if (++quiet_periods_ >= kQuietPeriods) stale_ = true;
  }
  if (!stale_ || trials_owed_ == kMaxTrialsOwed) return false;
  ++trials_owed_;
  quiet_periods_ = 0;
  stale_ = false;
  // A sample is blind to far repeats, but has no reason to flatter for long.
  correction_ = std::min(correction_, kWhole);
  return true;
}

void Chooser::Sample(Bytes message, Past past, LibraryCoder& library) {
  for (Candidate& candidate : candidates_) {
    const bool delta = IsDelta(candidate.method);
    if (candidate.sampled != 0 || (delta && past.empty())) continue;
    SampleBuffer sample_buffer, previous_buffer, scratch, payload;
    const Bytes sample = TakeSample(message, element_bytes_, sample_buffer);
    const uint8_t* const previous =
        delta ? TakeSample({past[0], message.size()}, element_bytes_,
                           previous_buffer)
                    .data()
              : nullptr;
    const std::optional<size_t> bytes =
        library.Compress(candidate.method, sample, {&previous, 1}, scratch,
                         MutableBytes(payload).first(sample.size()));
    candidate.sampled = ShareOf(bytes.value_or(sample.size()), sample.size());
  }
}

}  // namespace pcomm::codec::internal
