#ifndef PCOMM_ENGINE_INSIGHT_INSTRUMENTS_H_
#define PCOMM_ENGINE_INSIGHT_INSTRUMENTS_H_

#include <memory>
#include <utility>

#include "pcomm/base/platform.h"
#include "pcomm/engine/insight/attention.h"
#include "pcomm/engine/insight/ledger.h"
#include "pcomm/engine/insight/tracer.h"

namespace pcomm::internal {

// All that one rank measures. Guarded by the job's lock, but for the clock.
class Instruments {
 public:
  // `tracer` is null if there is no trace.
  Instruments(Platform& platform, std::unique_ptr<Tracer> tracer)
      : platform_(platform), attention_(platform), tracer_(std::move(tracer)) {}

  Nanos Now() const { return platform_.Now(); }
  Attention& attention() { return attention_; }
  Ledger& ledger() { return ledger_; }
  Tracer* tracer() const { return tracer_.get(); }

  // When something begins that may be traced.
  Nanos StartOfSlice() const { return tracer_ ? Now() : Nanos::zero(); }

 private:
  Platform& platform_;
  Attention attention_;
  Ledger ledger_;
  const std::unique_ptr<Tracer> tracer_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_INSIGHT_INSTRUMENTS_H_
