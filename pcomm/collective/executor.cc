#include "pcomm/collective/executor.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/argument_check.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/operation.h"
#include "pcomm/collective/peer_channels.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/core/group.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {
namespace {

using internal::RawLoan;
using internal::RawMessage;

bool FitsHeader(size_t size) { return size <= sizeof(ChunkHeader::tiny); }

// A single number is the usual case, and is not worth a call to memmove.
void CopyTo(ByteSpan to, const std::byte* from) {
  if (to.size() == sizeof(uint64_t)) {
    std::memmove(to.data(), from, sizeof(uint64_t));
  } else if (!to.empty()) {
    std::memmove(to.data(), from, to.size());
  }
}

// Moves single messages for one collective. After the first that fails or would
// have to wait, it does nothing more.
class ChunkMover {
 public:
  ChunkMover(PeerChannels& channels, const CollectiveArgs& args,
             PlanChoices& choices, const Deadline& deadline)
      : channels_(channels),
        args_(args),
        choices_(choices),
        deadline_(deadline) {}

  bool stopped() const { return stopped_; }
  absl::Status& status() { return status_; }

  void Move(const Chunk& chunk, CollectiveOperation& operation) {
    const Step& step = *chunk.step;
    if (step.is_local()) {
      const absl::Status status = operation.RunLocalStep(step);
      if (ABSL_PREDICT_FALSE(!status.ok())) Stop(status);
      return;
    }
    const bool bulk = step.size > kSmallTransfer;
    const std::byte* const own = operation.SourceOf(step) + chunk.offset;
    const auto fill = [&](ByteSpan into) {
      if (step.kind == StepKind::kSend) return CopyTo(into, own);
      Take(step.from, bulk, step.message, own, into);
    };
    if (step.kind == StepKind::kReceive) {
      return fill({operation.TargetOf(step) + chunk.offset, chunk.size});
    }
    Put(step.to, bulk, chunk.size, fill);
  }

  // These four make it a Mover for argument_check.h.
  void Send(int to, ConstByteSpan data) {
    Put(to, /*bulk=*/false, data.size(),
        [&](ByteSpan into) { CopyTo(into, data.data()); });
  }
  void Receive(int from, ByteSpan into) {
    Take(from, /*bulk=*/false, Operand::kNone, nullptr, into);
  }
  void Combine(int from, Operand message, ConstByteSpan own, ByteSpan into) {
    Take(from, /*bulk=*/false, message, own.data(), into);
  }
  static void Copy(ConstByteSpan from, ByteSpan to) {
    if (from.data() != to.data()) CopyTo(to, from.data());
  }

 private:
  template <typename Fill>
  void Put(int to, bool bulk, size_t size, Fill fill) {
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    PeerChannels::SendChannel* const channel = channels_.To(to, bulk, status_);
    if (ABSL_PREDICT_FALSE(channel == nullptr)) return Stop();
    RawLoan loan;
    const absl::Status reserved = channel->sender.Reserve(deadline_, loan);
    if (ABSL_PREDICT_FALSE(!reserved.ok())) return Stop(reserved);
    if (ABSL_PREDICT_TRUE(!loan.empty()))
      return Pack(*channel, loan, bulk, size, fill);
    channels_.SetBlockedOn(*channel);
    Stop();
  }

  template <typename Fill>
  void Pack(PeerChannels::SendChannel& channel, RawLoan& loan, bool bulk,
            size_t size, Fill fill) {
    WireArgs wire = args_.ToWire();
    const size_t payload = FitsHeader(size) ? 0 : size;
    size_t end = payload;
    if (ABSL_PREDICT_FALSE(choices_.size() > 0) && !bulk) {
      wire.plan_choices = static_cast<uint8_t>(choices_.size());
      CopyTo({loan.payload() + end, choices_.bytes().size()},
             choices_.bytes().data());
      end += choices_.bytes().size();
    }
    if (wire.name_size > 0) {
      std::memcpy(loan.payload() + end, args_.type->name().data(),
                  wire.name_size);
    }
    // The reader polls the header's cache line, so that is written last.
    ChunkHeader& header = loan.header<ChunkHeader>();
    fill({payload > 0 ? loan.payload() : header.tiny.data(), size});
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    header.args = wire;
    const absl::Status sent = loan.Send(end + wire.name_size);
    if (ABSL_PREDICT_FALSE(!sent.ok())) return Stop(sent);
    channels_.NoteSent(channel);
  }

  void Take(int from, bool bulk, Operand operand, const std::byte* own,
            ByteSpan into) {
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    PeerChannels::ReceiveChannel* const channel =
        channels_.From(from, bulk, status_);
    if (ABSL_PREDICT_FALSE(channel == nullptr)) return Stop();
    RawMessage message;
    const absl::Status received = channel->Receive(deadline_, message);
    if (ABSL_PREDICT_FALSE(!received.ok())) return Stop(received);
    if (ABSL_PREDICT_TRUE(!message.empty()))
      return Unpack(from, message, operand, own, into);
    channels_.SetBlockedOn(*channel);
    Stop();
  }

  void Unpack(int from, const RawMessage& message, Operand operand,
              const std::byte* own, ByteSpan into) {
    const WireArgs wire = args_.ToWire();
    const ChunkHeader& header = message.header<ChunkHeader>();
    const ConstByteSpan bytes(message.payload(), message.count());
    const size_t payload = FitsHeader(into.size()) ? 0 : into.size();
    if (ABSL_PREDICT_FALSE(header.args != wire ||
                           bytes.size() != payload + wire.name_size)) {
      Examine(from, header.args, bytes, payload);
      if (stopped_) return;
    }
    const std::byte* const data =
        payload > 0 ? bytes.data() : header.tiny.data();
    if (operand == Operand::kNone || into.empty()) return CopyTo(into, data);
    const bool left = operand == Operand::kLeft;
    args_.reducer(left ? data : own, left ? own : data, into);
  }

  // Handles a message that carries plan choices, or else is wrong.
  ABSL_ATTRIBUTE_NOINLINE void Examine(int from, WireArgs theirs,
                                       ConstByteSpan message, size_t payload) {
    const int rank = channels_.topology().rank();
    const size_t choices_size =
        std::exchange(theirs.plan_choices, 0) * sizeof(PlanChoice);
    if (theirs != args_.ToWire()) {
      return Stop(DisagreementError(rank, args_, from, theirs, message));
    }
    if (message.size() != payload + choices_size + theirs.name_size) {
      return Stop(absl::DataLossError(
          absl::StrCat("rank ", from, " sent ", message.size(),
                       " bytes that rank ", rank, " did not expect")));
    }
    const absl::Status merged =
        choices_.Merge(message.subspan(payload, choices_size));
    if (!merged.ok()) Stop(merged);
  }

  void Stop() { stopped_ = true; }
  ABSL_ATTRIBUTE_NOINLINE void Stop(const absl::Status& status) {
    status_ = status;
    Stop();
  }

  PeerChannels& channels_;
  const CollectiveArgs& args_;
  PlanChoices& choices_;
  const Deadline& deadline_;
  bool stopped_ = false;
  absl::Status status_;
};

}  // namespace

// Both functions are flattened, because a handle that passes through memory
// costs more than all that is done with it.

[[gnu::flatten]] absl::StatusOr<bool> Advance(PeerChannels& channels,
                                              CollectiveOperation& operation,
                                              const Deadline& deadline) {
  ChunkIterator& chunks = operation.chunks();
  size_t moved = 0;
  for (Chunk chunk; (chunk = chunks.Current()).step != nullptr;) {
    // A peer that has refused a channel would wait for it in vain, and this
    // rank for that peer. So nothing else is waited for until all are accepted.
    ChunkMover mover(channels, operation.args(), operation.choices(),
                     channels.all_accepted() ? deadline : kDoNotWait);
    mover.Move(chunk, operation);
    if (ABSL_PREDICT_TRUE(!mover.stopped())) {
      chunks.Next();
      moved += chunk.size;
      // Peers that keep up never make this rank wait, and look at its deadline.
      if (ABSL_PREDICT_FALSE(moved > internal::kLongStepBytes) &&
          chunks.Current().step != nullptr) {
        moved = 0;
        PCOMM_RETURN_IF_ERROR(CheckTimeLeft(channels.group(), deadline));
      }
      continue;
    }
    PCOMM_RETURN_IF_ERROR(mover.status());
    if (!deadline.waits()) {
      PCOMM_RETURN_IF_ERROR(channels.CheckForRefusals());
      return false;
    }
    PCOMM_RETURN_IF_ERROR(channels.AwaitAcceptance(deadline));
  }
  operation.MarkEnded();
  return true;
}

[[gnu::flatten]] absl::Status RunCheckDirectly(PeerChannels& channels,
                                               const CollectiveArgs& args,
                                               PlanChoices& choices,
                                               ConstByteSpan in, ByteSpan out,
                                               const Deadline& deadline) {
  ChunkMover mover(channels, args, choices, deadline);
  if (args.collective == Collective::kBroadcast) {
    CheckAndBroadcast(channels.topology(), out, args.root, mover);
  } else {
    CheckAndReduce(channels.topology(), in, out, mover);
  }
  return std::move(mover.status());
}

}  // namespace pcomm::collective_internal
