#include "pcomm/engine/operation.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

Wait WaitToSend(const Address& to) {
  return {
      .what = absl::StrCat("to send to", Name(to), ", which is not taking it"),
      .peers = {to.source}};
}

class Sending final : public Completion {
 public:
  explicit Sending(const Address& to) : to_(to) {}
  Wait Describe() override { return WaitToSend(to_); }

 private:
  Address to_;
};

// Ready when a small message can go, or has to take the long way.
class Room final : public Waitable {
 public:
  Room(Engine& engine, int peer, const Outgoing& message)
      : engine_(engine), peer_(peer), message_(message) {}

  bool Ready() override { return !IsClear() || HasRoom(); }
  Wait Describe() override {
    return WaitToSend({message_.context, peer_, message_.tag});
  }
  Arming Arm() override {
    return IsClear() ? mailer_->writer().Arm() : Arming::kArmed;
  }

 private:
  bool IsClear() {
    engine_.mutex().AssumeHeld();
    mailer_ = engine_.status().ok() ? engine_.mail().MailerFor(peer_) : nullptr;
    return mailer_ != nullptr &&
           mailer_->IsClearFor(*message_.type, message_.bytes.size);
  }
  bool HasRoom() { return mailer_->writer().HasRoom(message_.bytes.size); }

  Engine& engine_;
  int peer_;
  const Outgoing& message_;
  Mailer* mailer_ = nullptr;
};

absl::Status CheckGroupTakes(Engine& engine, int peer,
                             const Outgoing& outgoing) {
  engine.mutex().AssumeHeld();
  if (outgoing.group == nullptr) return absl::OkStatus();
  if (outgoing.context == Address::MessagesOf(outgoing.group->id())) {
    PCOMM_RETURN_IF_ERROR(outgoing.group->revocation());
  }
  engine.groups().Contact(*outgoing.group, peer);
  return engine.groups().CheckReceiver(*outgoing.group, peer);
}

// For a send that could otherwise wait for its own thread.
absl::Status SendACopy(Engine& engine, Mailer& mailer, int peer,
                       Outgoing outgoing) {
  engine.mutex().AssumeHeld();
  const size_t size = outgoing.bytes.size;
  PCOMM_ASSIGN_OR_RETURN(
      std::shared_ptr<Storage> copy,
      Storage::Allocate(engine.links().CarrierTo(peer), engine.budget(), size));
  Cursor(outgoing.bytes).Gather(copy->bytes());
  outgoing.part = {std::move(copy), 0, size};
  outgoing.bytes = outgoing.part.bytes();
  mailer.Start(std::move(outgoing));
  engine.progress().WakeSleepers();
  return absl::OkStatus();
}

absl::Status CutShort(const absl::Status& waited) {
  return absl::AbortedError(
      absl::StrCat("the transfer had begun, and is aborted at both ends: ",
                   waited.message()));
}

}  // namespace

bool Operation::Ready() {
  engine->mutex().AssumeHeld();
  if (mark && !ended()) {
    const absl::StatusOr<Mailer*> link = MailerFor(*engine, address.source);
    if (!link.ok() || engine->links()
                          .CarrierTo(address.source)
                          .IsFlushed(address.source, *mark)) {
      End(link.status());
    }
  }
  return ended();
}

Wait Operation::Describe() {
  return is_send ? WaitToSend(address) : Receipt::Describe();
}

absl::Status Explain(const Engine& engine, std::string_view verb,
                     const Address& address, const absl::Status& cause) {
  if (cause.ok()) return cause;
  return InContext(
      absl::StrCat("rank ", engine.rank(), ", ", verb, Name(address)), cause);
}

absl::Status Aim(Receipt& receipt, const GroupState& group,
                 const Pattern& pattern) {
  static_assert(Pattern::kAny == Address::kAnyTag);
  receipt.group = group.record.get();
  receipt.ends_with_group = true;
  receipt.address = {group.record->id(), Address::kAnySource, pattern.tag};
  if (pattern.source != Pattern::kAny) {
    PCOMM_ASSIGN_OR_RETURN(receipt.address.source,
                           group.record->members().CheckedRankAt(
                               static_cast<int>(pattern.source)));
  }
  return absl::OkStatus();
}

Handle<Operation> NewOperation(const GroupState& group) {
  Handle<Operation> operation(new Operation());
  operation->engine = group.engine;
  const MutexLock lock(group.engine->mutex());
  operation->shared_group = GroupRef(*group.record);
  return operation;
}

absl::StatusOr<Mailer*> MailerFor(Engine& engine, int peer) {
  engine.mutex().AssumeHeld();
  PCOMM_RETURN_IF_ERROR(engine.status());
  Mailer* const mailer = engine.mail().MailerFor(peer);
  if (mailer == nullptr) return engine.liveness().StatusOf(peer);
  return mailer;
}

void Post(Engine& engine, Receipt& receipt) {
  engine.mutex().AssumeHeld();
  PostOffice& mail = engine.mail();
  if (receipt.address.source != Address::kAnySource) {
    mail.MailerFor(receipt.address.source);
  }
  receipt.idle_work = &mail;
  mail.sorter().Post(receipt);
  // Posting may have left notes to send, for which a sleeper has to be armed.
  if (!receipt.posted || mail.sorter().has_stalled_peers()) {
    engine.progress().WakeSleepers();
  }
}

absl::Status Finish(Engine& engine, Receipt& receipt, Patience& patience) {
  engine.mutex().AssumeHeld();
  const absl::Status waited = engine.progress().Await(receipt, patience);
  if (receipt.ended()) return receipt.status();
  const bool had_begun = !receipt.posted;
  engine.mail().sorter().Drop(receipt);
  return had_begun ? CutShort(waited) : InContext("no message came", waited);
}

absl::Status SendBorrowed(Engine& engine, int peer, Outgoing outgoing,
                          Patience& patience) {
  engine.mutex().AssumeHeld();
  Progress& progress = engine.progress();
  const bool is_standard = outgoing.kind == Outgoing::Kind::kMessage;
  if (outgoing.is_eager() && !progress.dispatcher().InCallback()) {
    Room room(engine, peer, outgoing);
    if (const absl::Status waited = progress.Await(room, patience);
        !waited.ok()) {
      return InContext("the peer has not made room", waited);
    }
    if (TrySendNow(engine, *outgoing.group, peer, outgoing.context,
                   outgoing.tag, {outgoing.type, outgoing.bytes})) {
      return absl::OkStatus();
    }
  }
  PCOMM_RETURN_IF_ERROR(CheckGroupTakes(engine, peer, outgoing));
  PCOMM_ASSIGN_OR_RETURN(Mailer* const mailer, MailerFor(engine, peer));
  if (is_standard &&
      (peer == engine.rank() || progress.dispatcher().InCallback())) {
    return SendACopy(engine, *mailer, peer, std::move(outgoing));
  }
  Sending completion({outgoing.context, peer, outgoing.tag});
  outgoing.waiter = &completion;
  const uint64_t id = mailer->Start(std::move(outgoing));
  const absl::Status waited = engine.progress().Await(completion, patience);
  if (completion.ended()) {
    // Only Leave cancels another thread's send.
    return absl::IsCancelled(completion.status()) ? engine.status()
                                                  : completion.status();
  }
  switch (engine.mail().MailerFor(peer)->Detach(id)) {
    case Mailer::Fate::kGoesOn:
      return absl::OkStatus();
    case Mailer::Fate::kCutShort:
      return CutShort(waited);
    default:
      return InContext("the peer has not taken it", waited);
  }
}

void Start(Operation& operation, int peer, Outgoing outgoing) {
  Engine& engine = *operation.engine;
  engine.mutex().AssumeHeld();
  const absl::StatusOr<Mailer*> mailer = MailerFor(engine, peer);
  absl::Status status = mailer.status();
  status.Update(CheckGroupTakes(engine, peer, outgoing));
  if (!status.ok()) return operation.End(std::move(status));
  outgoing.waiter = &operation;
  operation.outgoing = (*mailer)->Start(std::move(outgoing));
  engine.progress().WakeSleepers();
}

Envelope EnvelopeOf(const Receipt& receipt, size_t element_size) {
  return {Rank(receipt.group->members()
                   .PlaceOf(receipt.matched.source)
                   .value_or(-1)),
          Tag(receipt.matched.is_for_handler()
                  ? 0
                  : static_cast<int>(receipt.matched.tag)),
          receipt.size / element_size};
}

}  // namespace pcomm::internal
