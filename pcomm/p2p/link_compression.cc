#include "pcomm/p2p/link_compression.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "pcomm/base/platform.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/telemetry/telemetry.h"

namespace pcomm::internal {

LinkCompression::LinkCompression(
    Shared& shared, Telemetry& telemetry,
    const std::function<void(const ControlMessage&)>& send)
    : shared_(shared),
      telemetry_(telemetry),
      send_(send),
      encoder_(
          shared.sending, [&telemetry] { return telemetry.Now(); }, send),
      decoder_(shared.receiving, send) {}

void LinkCompression::StartProbe() {
  writing_since_ = telemetry_.Now();
  send_(ProbeStart{});
}

void LinkCompression::EndProbe(size_t size) {
  writing_took_ = telemetry_.Now() - writing_since_;
  const bool is_last = encoder_.gauge().CountProbe(size, waited_);
  send_(ProbeEnd{is_last});
  unanswered_.emplace(telemetry_.wait_clock());
}

absl::Status LinkCompression::On(const EncoderControl& control) {
  absl::Status status;
  std::visit(absl::Overload(
                 [&](const OpenHistory& open) { status = decoder_.On(open); },
                 [&](const CloseHistory& close) { decoder_.On(close); },
                 [&](const ProbeStart& /*start*/) {
                   if (!stopwatch_) stopwatch_.emplace(telemetry_.wait_clock());
                   probe_start_ = stopwatch_->Present();
                 },
                 [&](const ProbeEnd& end) {
                   if (!stopwatch_) return;
                   const Nanos between = stopwatch_->Present() - probe_start_ +
                                         shared_.added_to_probes;
                   send_(Pace{between.count(), stopwatch_->Away().count()});
                   if (end.is_last != 0) stopwatch_.reset();
                 }),
             control);
  return status;
}

void LinkCompression::On(const DecoderControl& control) {
  if (unanswered_ && (std::holds_alternative<Pace>(control) ||
                      std::holds_alternative<NoCompression>(control))) {
    waited_ += unanswered_->Present();
    unanswered_.reset();
  }
  std::visit(absl::Overload(
                 [&](const Pace& pace) {
                   // A kernel may hold a writer up for as long as the wire
                   // takes. Two ranks that exchange then each find the other's
                   // probe complete.
                   encoder_.gauge().RecordAnswer(
                       std::max(Nanos(pace.between_probes), writing_took_),
                       Nanos(pace.away));
                 },
                 [&](const NoCompression& /*refusal*/) {
                   encoder_.gauge().PauseForEver();
                   encoder_.Release();
                 },
                 [&](const auto& answer) { encoder_.On(answer); }),
             control);
}

}  // namespace pcomm::internal
