#include "pcomm/peer/peer_table.h"

#include <utility>

#include "pcomm/base/wire.h"

namespace pcomm::internal {

PeerTable::PeerTable(int rank, std::vector<std::unique_ptr<Carrier>> carriers,
                     std::vector<uint8_t> routes, bool asymmetric_fences,
                     Telemetry& telemetry)
    : rank_(rank),
      carriers_(std::move(carriers)),
      routes_(std::move(routes)),
      asymmetric_fences_(asymmetric_fences),
      telemetry_(telemetry) {}

void PeerTable::Post(int peer, const Frame& frame, Urgency urgency) {
  if (stopped_) return;
  encoded_.clear();
  WireWriter(encoded_).Write(frame);
  CarrierTo(peer).Post(peer, encoded_, urgency);
}

void PeerTable::Reject(int peer, std::string_view offence) {
  if (!stopped_) CarrierTo(peer).Disconnect(peer, absl::DataLossError(offence));
}

void PeerTable::Stop() {
  if (std::exchange(stopped_, true)) return;
  for (const auto& carrier : carriers_) carrier->Stop();
}

}  // namespace pcomm::internal
