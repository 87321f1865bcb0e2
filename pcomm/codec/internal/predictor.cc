#include "pcomm/codec/internal/predictor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/fit.h"
#include "pcomm/codec/internal/float_environment.h"
#include "pcomm/codec/internal/model.h"
#include "pcomm/codec/internal/residuals.h"
#include "pcomm/codec/internal/widths.h"

namespace pcomm::codec::internal {
namespace {

// The packed residuals follow their length.
constexpr size_t kPackedAt = sizeof(uint32_t);

// Stands in place of an order.
constexpr uint8_t kSameModel = 0xFF;

// A fit costs about as much as packing 30 KB, and steady data rarely needs one.
constexpr size_t kMessagesPerFit = 16;

size_t CoefficientBytes(ElementType type, size_t order) {
  return IsPredictedAsFloat(type) && order > 1 ? order * ElementBytes(type) : 0;
}

size_t GroupCount(ElementType type, size_t message_bytes) {
  return DivideRoundingUp(message_bytes, kGroupElements * ElementBytes(type));
}

}  // namespace

std::optional<size_t> PredictEncoder::Encode(Bytes message, Past past,
                                             MutableBytes scratch,
                                             MutableBytes out) {
  const DefaultFloatEnvironment environment;
  const auto share_of = [&](std::optional<size_t> bytes) {
    return bytes.value_or(message.size()) * 1024 / message.size();
  };
  std::optional<size_t> bytes;
  bool fit = fits_due_ > 0 || ++model_age_ >= kMessagesPerFit;
  if (!fit) {
    bytes = WritePayload(message, past, scratch, out);
    // So large a loss is worth coding the message twice.
    fit = share_of(bytes) > last_share_ + last_share_ / 3 + 16;
    if (fit) fits_due_ = MaxOrder(type_);
  }
  if (fit) {
    model_ = FitModel(type_, message, past, model_);
    model_age_ = 0;
    if (fits_due_ > 0) --fits_due_;
    bytes = WritePayload(message, past, scratch, out);
  }

  // After a break in the data, such as a reordering, the best order climbs by
  // one with each message until the break has left the history.
  const size_t share = share_of(bytes);
  const auto exceeds = [](size_t a, size_t b) { return a > b + b / 8 + 4; };
  if (exceeds(share, last_share_) || (!fit && exceeds(last_share_, share))) {
    fits_due_ = MaxOrder(type_);
  }
  last_share_ = share;
  return bytes;
}

std::optional<size_t> PredictEncoder::Rewrite(Bytes message, Past past,
                                              MutableBytes scratch,
                                              MutableBytes out) const {
  const DefaultFloatEnvironment environment;
  return WritePayload(message, past, scratch, out);
}

std::optional<size_t> PredictEncoder::WritePayload(Bytes message, Past past,
                                                   MutableBytes scratch,
                                                   MutableBytes out) const {
  if (out.size() < kPackedAt) return std::nullopt;
  const MutableBytes widths = scratch.first(GroupCount(type_, message.size()));
  const std::optional<size_t> packed_bytes = PackResiduals(
      {type_, model_, past}, message, widths.data(), out.subspan(kPackedAt));
  if (!packed_bytes) return std::nullopt;
  Write<uint32_t>(*packed_bytes, out.data());

  const bool same = model_ == sent_;
  const size_t coefficient_bytes =
      same ? 0 : CoefficientBytes(type_, model_.order);
  const size_t model_at = kPackedAt + *packed_bytes;
  const size_t widths_at = model_at + 1 + coefficient_bytes;
  if (out.size() <= widths_at) return std::nullopt;
  out[model_at] = same ? kSameModel : model_.order;
  Copy({model_.coefficients.data(), coefficient_bytes}, &out[model_at + 1]);

  const std::optional<size_t> widths_bytes =
      EncodeWidths(widths, out.subspan(widths_at));
  if (!widths_bytes) return std::nullopt;
  return widths_at + *widths_bytes;
}

absl::StatusOr<PredictPayload> ParsePredictPayload(
    ElementType type, Bytes payload, const std::optional<Model>& last_model) {
  if (MaxOrder(type) == 0) {
    return absl::DataLossError("damaged; its type has no predictor");
  }
  if (payload.size() <= kPackedAt ||
      Read<uint32_t>(payload.data()) >= payload.size() - kPackedAt) {
    return absl::DataLossError("damaged; the residuals overrun the payload");
  }
  const Bytes packed =
      payload.subspan(kPackedAt, Read<uint32_t>(payload.data()));
  const size_t order = payload[kPackedAt + packed.size()];
  const Bytes rest = payload.subspan(kPackedAt + packed.size() + 1);
  if (order == kSameModel && last_model) {
    return PredictPayload{packed, *last_model, rest};
  }
  const size_t coefficient_bytes = CoefficientBytes(type, order);
  if (order > MaxOrder(type) || rest.size() < coefficient_bytes) {
    return absl::DataLossError("damaged predictor model");
  }
  Model model = {.order = order};
  Copy(rest.first(coefficient_bytes), model.coefficients.data());
  return PredictPayload{packed, model, rest.subspan(coefficient_bytes)};
}

absl::Status DecodePredictPayload(ElementType type,
                                  const PredictPayload& payload, Past past,
                                  MutableBytes scratch, MutableBytes message) {
  const MutableBytes widths = scratch.first(GroupCount(type, message.size()));
  const std::optional<size_t> bits =
      DecodeWidths(payload.widths, 8 * ElementBytes(type), widths);
  if (!bits || PackedBytes(*bits) != payload.packed.size()) {
    return absl::DataLossError("damaged residual widths");
  }
  const DefaultFloatEnvironment environment;
  UnpackResiduals({type, payload.model, past}, widths.data(), payload.packed,
                  message);
  return absl::OkStatus();
}

Bytes PredictPayloadTail(Bytes payload) {
  // Two rows of the widest words: all that the last group can touch.
  constexpr size_t kPaddedBytes = 2 * kGroupElements * sizeof(uint64_t);
  const size_t packed_bytes = Read<uint32_t>(payload.data());
  return payload.subspan(kPackedAt + packed_bytes -
                         std::min(packed_bytes, kPaddedBytes));
}

}  // namespace pcomm::codec::internal
