#include "pcomm/p2p/fragment_encoder.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/platform.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/compression/compression_policy.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/p2p/content_finders.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"

namespace pcomm::internal {
namespace {

// A key starts a series with this message of its own.
constexpr int kSightingsOfASeries = 3;
// The sightings are forgotten when so many keys have some.
constexpr size_t kMostSightedKeys = 1024;
// A series is dropped after so many gaugings without compression.
constexpr uint64_t kMostIdleEras = 2;
// Only the front of a longer message is coded, which bounds the pieces.
constexpr size_t kMostCodedOfAMessage = 256 * kLargestCoded;

// A piece rests for so many fragments, and twice as long after each further
// failure.
constexpr uint32_t kShortestRest = 256;
constexpr int kMostDoublingsOfRest = 4;

}  // namespace

FragmentEncoder::Key FragmentEncoder::KeyOf(const FragmentPlace& place) {
  return {place.context, place.tag, place.type->id(), place.is_transfer};
}

bool FragmentEncoder::Repeats(const FragmentPlace& place) {
  if (std::exchange(era_, gauge_.era()) != gauge_.era()) DropIdleSeries();
  if (gauge_.is_pausing()) return false;
  const Key key = KeyOf(place);
  if (series_.contains(key)) return true;
  if (place.offset > 0) return false;
  if (sightings_.size() >= kMostSightedKeys && !sightings_.contains(key))
    sightings_.clear();
  if (++sightings_[key] < kSightingsOfASeries) return false;
  sightings_.erase(key);
  std::optional<HistoryBudget::Charge> charge =
      budget_.TryCharge(sizeof(Series));
  if (!charge) return false;
  series_.emplace(
      key, Series{*std::move(charge), CodecTypeOf(place.type->shape()), era_});
  return true;
}

std::optional<size_t> FragmentEncoder::Encode(const FragmentPlace& place,
                                              std::span<std::byte> slot,
                                              size_t size) {
  PCOMM_ASSERT(size >= kSmallestCoded && size <= kLargestCoded);
  const auto found = series_.find(KeyOf(place));
  if (found == series_.end() || place.offset >= kMostCodedOfAMessage)
    return std::nullopt;
  Series& series = found->second;
  // The turns are counted in a gauging too, or the histories would swap them.
  const Sample sample(slot.first(size));
  if (place.offset == 0) {
    const size_t period = series.periods.period();
    series.periods.Add(place.message_size, sample);
    if (series.periods.period() != period) CloseAll(series);
  }
  if (!gauge_.slow_wire()) return std::nullopt;
  series.last_era = era_;

  Piece& piece = series.pieces[{series.periods.turn(), place.offset}];
  if (piece.rest > 0) {
    --piece.rest;
    return std::nullopt;
  }
  codec::ElementType type = series.declared_type;
  if (codec::ElementBytes(type) == 1) {
    piece.types.Add(sample);
    type = piece.types.type();
  }
  if (piece.history == nullptr || piece.history->open.type != type ||
      piece.history->open.capacity < size) {
    Open(piece, type, size);
    return std::nullopt;
  }
  return piece.history->is_granted ? EncodeIn(piece, slot, size) : std::nullopt;
}

void FragmentEncoder::DropIdleSeries() {
  for (auto at = series_.begin(); at != series_.end();) {
    if (era_ - at->second.last_era <= kMostIdleEras) {
      ++at;
      continue;
    }
    CloseAll(at->second);
    at = series_.erase(at);
  }
}

void FragmentEncoder::Open(Piece& piece, codec::ElementType type, size_t size) {
  Close(piece);
  // The room to spare is for messages that grow.
  const OpenHistory open = {
      ++last_history_, type,
      static_cast<uint32_t>(std::min(size + size / 4, kLargestCoded))};
  std::optional<HistoryBudget::Charge> charge =
      budget_.TryCharge(MemoryOf(open));
  if (!charge) return CloseAndRest(piece);
  piece.history = std::make_unique<History>(History{open, *std::move(charge)});
  pieces_by_history_[open.history] = &piece;
  send_(open);
}

std::optional<size_t> FragmentEncoder::EncodeIn(Piece& piece,
                                                std::span<std::byte> slot,
                                                size_t size) {
  History& history = *piece.history;
  if (!history.encoder) {
    absl::StatusOr<codec::Encoder> encoder =
        codec::Encoder::Create(OptionsOf(history.open));
    if (!encoder.ok()) {
      CloseAndRest(piece);
      return std::nullopt;
    }
    history.encoder = *std::move(encoder);
    frame_.resize(kLargestFrame);
  }
  const Nanos start = now_();
  const size_t tail = size % codec::ElementBytes(history.open.type);
  // The history has room for the fragment, so this cannot fail.
  const size_t frame_size =
      *history.encoder->Encode(slot.first(size - tail), frame_);
  std::copy_n(slot.data() + size - tail, tail, frame_.data() + frame_size);
  const size_t coded_size = frame_size + tail;
  std::copy_n(frame_.data(), coded_size, slot.data());

  history.times[history.frames % kFramesPerVerdict] = now_() - start;
  history.bytes += size;
  history.coded_bytes += coded_size;
  if (++history.frames % kFramesPerVerdict != 0) return coded_size;
  if (HasPaid(history)) {
    piece.failures = 0;
    history.bytes = history.coded_bytes = 0;
  } else {
    CloseAndRest(piece);
  }
  return coded_size;
}

bool FragmentEncoder::HasPaid(History& history) const {
  // The median leaves out the codec's trials, and time without a processor.
  const auto median = history.times.begin() + kFramesPerVerdict / 2;
  std::ranges::nth_element(history.times, median);
  const auto encoding_nanos = static_cast<double>(median->count());
  const double size = static_cast<double>(history.bytes) / kFramesPerVerdict;
  const double coded_size =
      static_cast<double>(history.coded_bytes) / kFramesPerVerdict;
  // No method takes longer to decode than to encode, and most take about half.
  return CodingCost{size, size - coded_size, encoding_nanos, encoding_nanos / 2}
      .PaysOn(*gauge_.slow_wire());
}

void FragmentEncoder::On(const HistoryGranted& granted) {
  if (const auto found = pieces_by_history_.find(granted.history);
      found != pieces_by_history_.end()) {
    found->second->history->is_granted = true;
  }
}

void FragmentEncoder::On(const HistoryRecalled& recalled) {
  if (const auto found = pieces_by_history_.find(recalled.history);
      found != pieces_by_history_.end()) {
    CloseAndRest(*found->second);
  }
}

void FragmentEncoder::Forget(uint64_t context) {
  auto at = series_.lower_bound({context, INT64_MIN, 0, false});
  while (at != series_.end() && std::get<0>(at->first) == context) {
    CloseAll(at->second);
    at = series_.erase(at);
  }
}

void FragmentEncoder::Release() {
  for (auto& [key, series] : series_) CloseAll(series);
  series_.clear();
}

void FragmentEncoder::Close(Piece& piece) {
  if (piece.history == nullptr) return;
  const uint32_t history = piece.history->open.history;
  pieces_by_history_.erase(history);
  piece.history.reset();
  send_(CloseHistory{history});
}

void FragmentEncoder::CloseAndRest(Piece& piece) {
  Close(piece);
  piece.rest = kShortestRest << piece.failures;
  piece.failures = std::min(piece.failures + 1, kMostDoublingsOfRest);
}

void FragmentEncoder::CloseAll(Series& series) {
  for (auto& [place, piece] : series.pieces) Close(piece);
  series.pieces.clear();
}

}  // namespace pcomm::internal
