// The payload of the predict method: packed residuals, a model, the widths.

#ifndef PCOMM_CODEC_INTERNAL_PREDICTOR_H_
#define PCOMM_CODEC_INTERNAL_PREDICTOR_H_

#include <cstddef>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"

namespace pcomm::codec::internal {

// Knows when to fit a new model, and whether the decoder has the current one.
class PredictEncoder {
 public:
  explicit PredictEncoder(ElementType type) : type_(type) {}

  // Returns the payload's length, or nothing if it does not fit in `out`. The
  // type has a predictor, `message` is not empty, and `scratch` is as long.
  std::optional<size_t> Encode(Bytes message, Past past, MutableBytes scratch,
                               MutableBytes out);

  // Writes the last payload again, given the same arguments. Unlike a second
  // Encode, this does not use up a fit that is meant for a later message.
  std::optional<size_t> Rewrite(Bytes message, Past past, MutableBytes scratch,
                                MutableBytes out) const;

  // Says that the last payload went into a frame.
  void MarkSent() { sent_ = model_; }

  // Forgets all, for a key frame.
  void Restart() { *this = PredictEncoder(type_); }

 private:
  std::optional<size_t> WritePayload(Bytes message, Past past,
                                     MutableBytes scratch,
                                     MutableBytes out) const;

  ElementType type_;
  Model model_;
  std::optional<Model> sent_;
  // The messages since the last fit, and how many more must each have one.
  size_t model_age_ = 0;
  size_t fits_due_ = MaxOrder(type_) + 1;
  // The last payload's length, in 1024ths of its message's.
  size_t last_share_ = 1024;
};

struct PredictPayload {
  Bytes packed;
  Model model;
  Bytes widths;
};

// `last_model` is that of the last such payload since the key frame, if any.
absl::StatusOr<PredictPayload> ParsePredictPayload(
    ElementType type, Bytes payload, const std::optional<Model>& last_model);

// `past` has payload.model.order messages; `scratch` is as long as `message`.
absl::Status DecodePredictPayload(ElementType type,
                                  const PredictPayload& payload, Past past,
                                  MutableBytes scratch, MutableBytes message);

// The end of a payload that parses, from the residuals' padding on. Only there
// can a bit change without changing the message.
Bytes PredictPayloadTail(Bytes payload);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_PREDICTOR_H_
