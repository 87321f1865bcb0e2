#include "pcomm/mpi/check/transfer.h"

#include <algorithm>
#include <cstddef>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal::check {
namespace {

// This is what a checked send and a checked receive share.
class LabelledTransfer : public Operation {
 public:
  internal::WaitTarget wait_target() override { return inner_->wait_target(); }
  absl::Status Cancel() override { return inner_->Cancel(); }

  Need Describe() const override { return NeedFor(offer_, *comm(), step()); }

  void AddTo(std::vector<Offer>& offers,
             absl::btree_map<int, Tally>& tallies) override {
    IsReady() ? Count(tallies) : offers.push_back(offer_);
  }

  absl::Status Prepare() {
    PCOMM_ASSIGN_OR_RETURN(
        copy_, Data::Allocate(sizeof(Label) + side_.buffer.data.size));
    new (copy_.address) Label();
    if (side_.hold == Side::kNot) return absl::OkStatus();
    PCOMM_ASSIGN_OR_RETURN(
        claim_,
        Claim::Take(side_.buffer, sends() ? Claim::kReads : Claim::kWrites,
                    side_.caller));
    if (claim_ != nullptr && side_.hold == Side::kUntilWait) claim_->Freeze();
    return absl::OkStatus();
  }

 protected:
  LabelledTransfer(Offer::Kind kind, Comm& comm, const Side& side)
      : Operation(comm),
        side_(side),
        offer_(OfferFor(kind, comm, side.peer, side.tag)) {}

  bool sends() const { return offer_.kind == Offer::kSend; }
  Label& label() const { return *reinterpret_cast<Label*>(copy_.address); }
  std::byte* payload() const { return copy_.address + sizeof(Label); }

  Step step() const {
    if (side_.buffer.datatype.get() == nullptr) return side_.caller.With("");
    return side_.caller.With(
        absl::StrCat(side_.buffer.signature.Words(), ", ",
                     EnvelopeWords(sends() ? "dest" : "source", side_.peer,
                                   side_.tag, *comm())));
  }

  void Count(absl::btree_map<int, Tally>& tallies) const {
    if (sends()) {
      tallies[offer_.peer].sent += label().serial;
    } else if (label().serial != 0) {
      tallies[static_cast<int>(label().sender)].received += label().serial;
    }
  }

  // Gives the buffer back to the program.
  absl::Status EndClaim() {
    const std::unique_ptr<Claim> claim = std::move(claim_);
    return claim == nullptr || side_.hold != Side::kUntilWait ? absl::OkStatus()
                                                              : claim->Verify();
  }

  const Side side_;
  const Offer offer_;
  std::unique_ptr<Claim> claim_;
  Data copy_;
  Ref<Request> inner_;
};

class LabelledSend final : public LabelledTransfer {
 public:
  LabelledSend(Comm& comm, const Side& side)
      : LabelledTransfer(Offer::kSend, comm, side) {}

  void Begin() {
    label() = {++TheLedger().last_serial, World().rank, side_.caller,
               side_.buffer.signature};
    side_.buffer.data.PackInto(payload());
    inner_ = StartSend(*comm(), *comm()->core, side_.peer, side_.tag, copy_,
                       internal::SendMode::kSynchronous);
  }

  absl::Status LetGo() override {
    claim_.reset();
    TheLedger().KeepSend(Ref<Request>(*this));
    return absl::OkStatus();
  }

 private:
  bool Advance(const Deadline& /*deadline*/) override {
    if (!inner_->Test()) return false;
    Settle();
    outcome_ = inner_->outcome();
    if (outcome_.error.ok() && !outcome_.is_cancelled)
      Count(TheLedger().tallies);
    outcome_.error.Update(EndClaim());
    return true;
  }
};

class LabelledReceive final : public LabelledTransfer {
 public:
  LabelledReceive(Comm& comm, const Side& side)
      : LabelledTransfer(Offer::kReceive, comm, side) {}

  absl::Status Begin(MPI_Message* message) {
    if (message == nullptr) {
      inner_ =
          StartReceive(*comm(), *comm()->core, side_.peer, side_.tag, copy_);
    } else {
      PCOMM_ASSIGN_OR_RETURN(inner_, StartMatched(copy_, *message));
    }
    return absl::OkStatus();
  }

  absl::Status Cancel() override {
    was_asked_to_cancel_ = true;
    return LabelledTransfer::Cancel();
  }

  void Resume() override {
    inner_->Resume();
    has_ended_ = false;
  }

  absl::Status LetGo() override {
    if (!was_asked_to_cancel_ && IsFirstTimeAt(side_.caller.site))
      ReportWarning(
          "the request of a receive is freed without a wait, so nothing says "
          "when its buffer is filled",
          {OwnLineFor(step())});
    claim_.reset();
    TheLedger().KeepReceive(Ref<Request>(*this));
    return absl::OkStatus();
  }

 private:
  bool Advance(const Deadline& /*deadline*/) override {
    if (!inner_->Test()) return false;
    outcome_ = inner_->outcome();
    if (!outcome_.error.ok() &&
        ClassOf(outcome_.error) == MPIX_ERR_PROC_FAILED_PENDING)
      return true;
    Settle();
    const absl::Status untouched = EndClaim();
    if (outcome_.is_cancelled ||
        (!outcome_.error.ok() && ClassOf(outcome_.error) != MPI_ERR_TRUNCATE))
      return true;
    Count(TheLedger().tallies);
    outcome_.bytes -= std::min<uint64_t>(outcome_.bytes, sizeof(Label));
    outcome_.error = untouched.ok() ? CheckSignature() : untouched;
    if (untouched.ok())
      side_.buffer.data.ToBuffer().cursor().Unpack({payload(), outcome_.bytes});
    return true;
  }

  absl::Status CheckSignature() const {
    const Signature& sent = label().signature;
    const bool fits = sent.bytes <= side_.buffer.signature.bytes;
    if (fits && BeginsWith(side_.buffer, sent)) return absl::OkStatus();
    const Step send = label().caller.With(absl::StrCat(
        sent.Words(), ", ",
        EnvelopeWords("dest", comm()->rank, outcome_.tag, *comm())));
    return ReportError(
        fits ? MPI_ERR_TYPE : MPI_ERR_TRUNCATE,
        fits ? "the type signatures of a send and its receive differ"
             : absl::StrCat("the message of rank ", outcome_.source,
                            " with tag ", outcome_.tag, " has ", sent.bytes,
                            " bytes, but the buffer only ",
                            side_.buffer.data.size),
        {LineFor(static_cast<int>(label().sender), send), OwnLineFor(step())});
  }

  bool was_asked_to_cancel_ = false;
};

}  // namespace

absl::StatusOr<Ref<Request>> StartLabelledSend(Comm& comm, const Side& side) {
  if (side.peer == MPI_PROC_NULL) return EndedRequest();
  const auto send = Make<LabelledSend>(comm, side);
  PCOMM_RETURN_IF_ERROR(send->Prepare());
  send->Begin();
  return Ref<Request>(*send);
}

absl::StatusOr<Ref<Request>> StartLabelledReceive(Comm& comm, const Side& side,
                                                  MPI_Message* message) {
  if (side.peer == MPI_PROC_NULL)
    return StartReceive(comm, *comm.core, side.peer, side.tag, {});
  const auto receive = Make<LabelledReceive>(comm, side);
  PCOMM_RETURN_IF_ERROR(receive->Prepare());
  PCOMM_RETURN_IF_ERROR(receive->Begin(message));
  return Ref<Request>(*receive);
}

std::string EnvelopeWords(const char* role, int peer, int tag,
                          const Comm& comm) {
  return absl::StrCat(
      peer == MPI_ANY_SOURCE ? "MPI_ANY_SOURCE" : absl::StrCat(role, " ", peer),
      ", ", tag == MPI_ANY_TAG ? "MPI_ANY_TAG" : absl::StrCat("tag ", tag),
      ", ", WordsFor(comm));
}

}  // namespace pcomm::mpi_internal::check
