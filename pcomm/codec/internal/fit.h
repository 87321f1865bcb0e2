// Finds the model that predicts a message best, from a sample of its elements.

#ifndef PCOMM_CODEC_INTERNAL_FIT_H_
#define PCOMM_CODEC_INTERNAL_FIT_H_

#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"

namespace pcomm::codec::internal {

// The result's order is at most past.size(), as must be that of `prior`, the
// model used so far. Needs the default floating-point environment.
Model FitModel(ElementType type, Bytes message, Past past, const Model& prior);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_FIT_H_
