#include "testing/suite/repeated_messages.h"

#include <chrono>
#include <cmath>
#include <cstddef>
#include <vector>

#include "pcomm/pcomm.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::suite {

std::vector<double> Field(int field, int step, size_t count) {
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = std::sin(static_cast<double>(i) * (field + 1.3) + step * 1e-3);
  return values;
}

void PretendSlowWires(Job& job) {
  const internal::Call call(*internal::RuntimeOf(*internal::StateOf(job)));
  call->p2p().compression().added_to_probes = std::chrono::seconds(10);
}

size_t HistoryBytesOf(Job& job) {
  const internal::Call call(*internal::RuntimeOf(*internal::StateOf(job)));
  return call->p2p().CountHistoryBytes();
}

Counters CountTagged(Job& job) {
  Counters total;
  const Traffic traffic = job.CountTraffic().value();
  for (const Flow& flow : traffic.channels) {
    if (flow.channel != "(tagged)") continue;
    total.bytes += flow.sent.bytes + flow.received.bytes;
    total.wire_bytes += flow.sent.wire_bytes + flow.received.wire_bytes;
  }
  return total;
}

double ShareOnTheWire(Job& job, const Counters& before) {
  const Counters now = CountTagged(job);
  return static_cast<double>(now.wire_bytes - before.wire_bytes) /
         static_cast<double>(now.bytes - before.bytes);
}

}  // namespace pcomm::suite
