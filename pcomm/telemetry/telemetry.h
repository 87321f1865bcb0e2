#ifndef PCOMM_TELEMETRY_TELEMETRY_H_
#define PCOMM_TELEMETRY_TELEMETRY_H_

#include <memory>
#include <utility>

#include "pcomm/base/platform.h"
#include "pcomm/telemetry/open_spans.h"
#include "pcomm/telemetry/tracer.h"
#include "pcomm/telemetry/traffic_counters.h"
#include "pcomm/telemetry/wait_clock.h"

namespace pcomm::internal {

// All that one rank measures. Guarded by the job's lock, but for the clock and
// the tracer.
class Telemetry {
 public:
  // `tracer` is null if there is no trace.
  Telemetry(Platform& platform, std::unique_ptr<Tracer> tracer)
      : platform_(platform),
        wait_clock_(platform),
        tracer_(std::move(tracer)) {}

  Nanos Now() const { return platform_.Now(); }
  WaitClock& wait_clock() { return wait_clock_; }
  TrafficCounters& traffic() { return traffic_; }
  OpenSpans& spans() { return spans_; }
  Tracer* tracer() const { return tracer_.get(); }

  // When something begins that may be traced.
  Nanos StartOfSlice() const { return tracer_ ? Now() : Nanos::zero(); }

 private:
  Platform& platform_;
  WaitClock wait_clock_;
  TrafficCounters traffic_;
  OpenSpans spans_;
  const std::unique_ptr<Tracer> tracer_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_TELEMETRY_H_
