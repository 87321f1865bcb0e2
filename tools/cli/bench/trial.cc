#include "tools/cli/bench/trial.h"

#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/cli/bench/batches.h"

namespace pcomm::cli {
namespace {

// A channel in each direction. Every byte of a message holds its number.
class Duplex {
 public:
  static absl::StatusOr<Duplex> Open(Group& world, Rank peer,
                                     const Trial& trial) {
    PCOMM_ASSIGN_OR_RETURN(
        auto sender,
        world.OpenSender<uint8_t>(
            peer, "trial", {.capacity = trial.bytes, .depth = trial.depth}));
    PCOMM_ASSIGN_OR_RETURN(auto receiver,
                           world.OpenReceiver<uint8_t>(peer, "trial"));
    return Duplex(std::move(sender), std::move(receiver));
  }

  absl::Status Send(size_t bytes) {
    PCOMM_ASSIGN_OR_RETURN(Loan<uint8_t> out, sender_.Reserve());
    std::memset(out.span().data(), static_cast<uint8_t>(++sent_), bytes);
    return std::move(out).Send(bytes);
  }

  // Returns the message's size.
  absl::StatusOr<size_t> Receive() {
    PCOMM_ASSIGN_OR_RETURN(const Message<uint8_t> in, receiver_.Receive());
    const std::span<const uint8_t> bytes = in.span();
    const auto expected = static_cast<uint8_t>(++received_);
    if (!bytes.empty() &&
        (bytes[0] != expected ||
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) != 0)) {
      return absl::DataLossError(
          absl::StrCat("message ", received_, " arrived damaged"));
    }
    return bytes.size();
  }

  absl::Status Close() && {
    PCOMM_RETURN_IF_ERROR(std::move(sender_).Close());
    return std::move(receiver_).Close();
  }

 private:
  Duplex(Sender<uint8_t> sender, Receiver<uint8_t> receiver)
      : sender_(std::move(sender)), receiver_(std::move(receiver)) {}

  Sender<uint8_t> sender_;
  Receiver<uint8_t> receiver_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

absl::Status PingPong(Duplex& duplex, size_t bytes, uint64_t messages) {
  for (uint64_t i = 0; i < messages; ++i) {
    PCOMM_RETURN_IF_ERROR(duplex.Send(bytes));
    PCOMM_RETURN_IF_ERROR(duplex.Receive().status());
  }
  return absl::OkStatus();
}

absl::Status Stream(Duplex& duplex, size_t bytes, uint64_t messages) {
  for (uint64_t i = 0; i < messages; ++i) {
    PCOMM_RETURN_IF_ERROR(duplex.Send(bytes));
  }
  return PingPong(duplex, 0, 1);
}

}  // namespace

absl::StatusOr<double> LeadTrial(Group& world, Rank peer, const Trial& trial,
                                 double seconds) {
  PCOMM_ASSIGN_OR_RETURN(Duplex duplex, Duplex::Open(world, peer, trial));
  const bool streams = trial.kind == Trial::kStream;
  PCOMM_ASSIGN_OR_RETURN(
      const double each, TimeBatches(seconds, [&](uint64_t messages) {
        return (streams ? Stream : PingPong)(duplex, trial.bytes, messages);
      }));
  PCOMM_RETURN_IF_ERROR(std::move(duplex).Close());
  return streams ? each : each / 2;
}

absl::Status FollowTrial(Group& world, Rank leader, const Trial& trial) {
  PCOMM_ASSIGN_OR_RETURN(Duplex duplex, Duplex::Open(world, leader, trial));
  while (true) {
    const absl::StatusOr<size_t> bytes = duplex.Receive();
    if (!bytes.ok()) {
      return absl::IsOutOfRange(bytes.status()) ? std::move(duplex).Close()
                                                : bytes.status();
    }
    if (trial.kind == Trial::kPingPong || *bytes == 0) {
      PCOMM_RETURN_IF_ERROR(duplex.Send(*bytes));
    }
  }
}

}  // namespace pcomm::cli
