#include "pcomm/collective/lane_mover.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/meeting.h"

namespace pcomm::collective_internal {
namespace {

using LaneLoan = Loan<std::byte, LaneHeader>;
using LaneMessage = Message<std::byte, LaneHeader>;

bool FitsHeader(size_t size) { return size <= sizeof(LaneHeader::tiny); }

// A single number is the usual case, and not worth a call.
void CopyTo(Bytes to, const std::byte* from) {
  if (to.size() == sizeof(uint64_t)) {
    std::memmove(to.data(), from, sizeof(uint64_t));
  } else if (!to.empty()) {
    std::memmove(to.data(), from, to.size());
  }
}

// Moves single messages for one purpose. After the first that fails or would
// have to wait, it does nothing more.
class LaneMover {
 public:
  LaneMover(Lanes& lanes, const Purpose& purpose, PlanChoices& choices,
            Countdown* wait)
      : lanes_(lanes), purpose_(purpose), choices_(choices), wait_(wait) {}

  bool stopped() const { return stopped_; }
  absl::Status& status() { return status_; }

  void Move(const Piece& piece) {
    const Transfer& transfer = *piece.transfer;
    const bool bulk = transfer.size > kSmallTransfer;
    const std::byte* const own =
        transfer.source == nullptr ? nullptr : transfer.source + piece.offset;
    const auto fill = [&](Bytes into) {
      if (transfer.from == kNobody) return CopyTo(into, own);
      Take(transfer.from, bulk, transfer.message, own, into);
    };
    if (transfer.to != kNobody) return Put(transfer.to, bulk, piece.size, fill);
    fill({transfer.target + piece.offset, piece.size});
  }

  // As the Mover of a meeting.
  void Send(int to, ConstBytes data) {
    Put(to, /*bulk=*/false, data.size(),
        [&](Bytes into) { CopyTo(into, data.data()); });
  }
  void Receive(int from, Bytes into) {
    Take(from, /*bulk=*/false, Operand::kNone, nullptr, into);
  }
  void Combine(int from, Operand message, ConstBytes own, Bytes into) {
    Take(from, /*bulk=*/false, message, own.data(), into);
  }
  static void Copy(ConstBytes from, Bytes to) {
    if (from.data() != to.data()) CopyTo(to, from.data());
  }

 private:
  template <typename Fill>
  void Put(int to, bool bulk, size_t size, Fill fill) {
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    Lanes::Outlet* const outlet = lanes_.OutletTo(to, bulk, status_);
    if (ABSL_PREDICT_FALSE(outlet == nullptr)) return Stop();
    if (wait_ != nullptr) {
      auto loan = outlet->sender.Reserve(wait_->Rest());
      if (ABSL_PREDICT_FALSE(!loan.ok())) return Stop(loan.status());
      return Pack(*outlet, *loan, bulk, size, fill);
    }
    auto loan = outlet->sender.TryReserve();
    if (!loan.ok()) return Stop(loan.status());
    if (loan->has_value()) return Pack(*outlet, **loan, bulk, size, fill);
    lanes_.NoteObstacle(*outlet);
    Stop();
  }

  template <typename Fill>
  void Pack(Lanes::Outlet& outlet, LaneLoan& loan, bool bulk, size_t size,
            Fill fill) {
    Signature signature = purpose_.signature();
    const size_t payload = FitsHeader(size) ? 0 : size;
    size_t end = payload;
    if (ABSL_PREDICT_FALSE(choices_.size() > 0) && !bulk) {
      signature.plan_choices = static_cast<uint8_t>(choices_.size());
      CopyTo(loan.span().subspan(end, choices_.bytes().size()),
             choices_.bytes().data());
      end += choices_.bytes().size();
    }
    if (signature.name_size > 0) {
      std::memcpy(&loan.span()[end], purpose_.type->name().data(),
                  signature.name_size);
    }
    // The reader polls the header's cache line, so that is written last.
    LaneHeader& header = loan.header();
    fill({payload > 0 ? loan.span().data() : header.tiny.data(), size});
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    header.signature = signature;
    const absl::Status sent = std::move(loan).Send(end + signature.name_size);
    if (ABSL_PREDICT_FALSE(!sent.ok())) return Stop(sent);
    lanes_.NoteSent(outlet);
  }

  void Take(int from, bool bulk, Operand operand, const std::byte* own,
            Bytes into) {
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    Lanes::Inlet* const inlet = lanes_.InletFrom(from, bulk, status_);
    if (ABSL_PREDICT_FALSE(inlet == nullptr)) return Stop();
    if (wait_ != nullptr) {
      const auto message = inlet->Receive(wait_->Rest());
      if (ABSL_PREDICT_FALSE(!message.ok())) return Stop(message.status());
      return Unpack(from, *message, operand, own, into);
    }
    const auto message = inlet->TryReceive();
    if (!message.ok()) return Stop(message.status());
    if (message->has_value()) {
      return Unpack(from, **message, operand, own, into);
    }
    lanes_.NoteObstacle(*inlet);
    Stop();
  }

  void Unpack(int from, const LaneMessage& message, Operand operand,
              const std::byte* own, Bytes into) {
    const Signature signature = purpose_.signature();
    const LaneHeader& header = message.header();
    const ConstBytes bytes = message.span();
    const size_t payload = FitsHeader(into.size()) ? 0 : into.size();
    if (ABSL_PREDICT_FALSE(header.signature != signature ||
                           bytes.size() != payload + signature.name_size)) {
      Examine(from, header.signature, bytes, payload);
      if (stopped_) return;
    }
    const std::byte* const data =
        payload > 0 ? bytes.data() : header.tiny.data();
    if (operand == Operand::kNone || into.empty()) return CopyTo(into, data);
    const bool left = operand == Operand::kLeft;
    purpose_.reducer(left ? data : own, left ? own : data, into);
  }

  // Handles a message that carries plan choices, or else is wrong.
  ABSL_ATTRIBUTE_NOINLINE void Examine(int from, Signature theirs,
                                       ConstBytes message, size_t payload) {
    const int rank = lanes_.topology().rank();
    const size_t choices_size =
        std::exchange(theirs.plan_choices, 0) * sizeof(PlanChoice);
    if (theirs != purpose_.signature()) {
      return Stop(DisagreementError(rank, purpose_, from, theirs, message));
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

  Lanes& lanes_;
  const Purpose& purpose_;
  PlanChoices& choices_;
  Countdown* wait_;
  bool stopped_ = false;
  absl::Status status_;
};

}  // namespace

// Both are flattened: a handle that passes through memory costs more than all
// that is done with it.

[[gnu::flatten]] absl::StatusOr<bool> Advance(Lanes& lanes,
                                              const Purpose& purpose,
                                              PlanChoices& choices,
                                              Schedule& schedule,
                                              Countdown* wait) {
  for (Piece piece; (piece = schedule.Due()).transfer != nullptr;) {
    // The peer that refused a lane would wait for it in vain, and this rank for
    // that peer. So nothing else is waited for until all are accepted.
    LaneMover mover(lanes, purpose, choices,
                    lanes.all_accepted() ? wait : nullptr);
    mover.Move(piece);
    if (ABSL_PREDICT_TRUE(!mover.stopped())) {
      schedule.Pass();
      continue;
    }
    PCOMM_RETURN_IF_ERROR(mover.status());
    if (wait == nullptr) {
      PCOMM_RETURN_IF_ERROR(lanes.CheckForRefusals());
      return false;
    }
    PCOMM_RETURN_IF_ERROR(lanes.AwaitAcceptance(*wait));
  }
  return true;
}

[[gnu::flatten]] absl::Status MeetAtOnce(Lanes& lanes, const Purpose& purpose,
                                         PlanChoices& choices, ConstBytes in,
                                         Bytes out, Countdown& wait) {
  LaneMover mover(lanes, purpose, choices, &wait);
  if (purpose.collective == Collective::kBroadcast) {
    MeetAndBroadcast(lanes.topology(), out, purpose.root, mover);
  } else {
    MeetAndReduce(lanes.topology(), in, out, mover);
  }
  return std::move(mover.status());
}

}  // namespace pcomm::collective_internal
