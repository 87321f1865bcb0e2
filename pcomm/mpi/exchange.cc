#include "pcomm/mpi/exchange.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/messages.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {

[[gnu::noinline]] void Exchange::SendToAll(const Data& data) {
  for (int peer = 0; peer < comm_.remote_size; ++peer) Send(peer, data);
}

[[gnu::noinline]] absl::Status Exchange::SendToEach(const Blocks& blocks) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Data> each,
                         blocks.Each(comm_.remote_size));
  for (int peer = 0; peer < comm_.remote_size; ++peer) Send(peer, each[peer]);
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status Exchange::ReceiveFromEach(const Blocks& blocks) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Data> each,
                         blocks.Each(comm_.remote_size));
  for (int peer = 0; peer < comm_.remote_size; ++peer)
    Receive(peer, each[peer]);
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status Exchange::ReduceFromAll(
    const Reduction& reduction, size_t size, size_t offset,
    const Data& result) {
  std::vector<Data> operands;
  for (int peer = 0; peer < comm_.remote_size; ++peer) {
    PCOMM_ASSIGN_OR_RETURN(const Data theirs, Data::Allocate(size));
    Receive(peer, theirs);
    operands.push_back(theirs.Part(offset, result.size));
  }
  finish_ = [=] {
    for (size_t peer = operands.size() - 1; peer > 0; --peer)
      reduction.Combine(operands[peer - 1], operands.back());
    result.UnpackFrom(operands.back().address);
  };
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status Exchange::Run(Form form) && {
  Comm& comm = comm_;
  PCOMM_ASSIGN_OR_RETURN(GroupState* const twin, comm.Twin());
  // Ranks may start persistent exchanges in different orders, so each has two
  // tags of its own. The face's other messages have the program's tags, which
  // are not negative.
  const uint32_t serial =
      form.is_persistent ? ++comm.persistent_exchanges % (1 << 30) : 0;
  const int first_tag =
      std::numeric_limits<int>::min() + static_cast<int>(2 * serial);
  return Launch(
      comm, form,
      [twin, first_tag,
       exchange = std::move(*this)]() -> absl::StatusOr<Ref<Request>> {
        std::vector<Ref<Request>> parts;
        parts.reserve(exchange.receives_.size() + exchange.sends_.size());
        for (const auto& [peer, direction, data] : exchange.receives_)
          parts.push_back(StartReceive(exchange.comm_, *twin, peer,
                                       first_tag + direction, data));
        for (const auto& [peer, direction, data] : exchange.sends_)
          parts.push_back(StartSend(exchange.comm_, *twin, peer,
                                    first_tag + direction, data));
        PCOMM_RETURN_IF_ERROR(exchange.own_block_.CopyTo(exchange.own_place_));
        return AllOf(std::move(parts), exchange.finish_);
      });
}

}  // namespace pcomm::mpi_internal
