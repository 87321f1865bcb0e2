// The blocking tagged calls of mail_handles.h.

#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/engine/handle_checks.h"
#include "pcomm/engine/operation.h"

namespace pcomm::internal {
namespace {

constexpr std::string_view kReceiving = "receiving from";

// These two need the lock. The source in `to` is the peer.
[[gnu::noinline]] absl::Status SendAs(Outgoing::Kind kind, Engine& engine,
                                      GroupRecord& group, const Address& to,
                                      const Elements& data,
                                      Patience& patience) {
  return SendBorrowed(engine, to.source,
                      {.kind = kind,
                       .group = &group,
                       .context = to.context,
                       .tag = to.tag,
                       .type = data.type,
                       .bytes = data.bytes},
                      patience);
}

inline absl::Status SendStandard(Engine& engine, GroupRecord& group,
                                 const Address& to, const Elements& data,
                                 Patience& patience) {
  if (TrySendNow(engine, group, to.source, to.context, to.tag, data)) {
    return absl::OkStatus();
  }
  return SendAs(Outgoing::Kind::kMessage, engine, group, to, data, patience);
}

void Into(Receipt& receipt, const Elements& buffer) {
  receipt.type = buffer.type;
  receipt.bytes = buffer.bytes;
}

void IntoLetter(Receipt& receipt, const ElementType& type) {
  receipt.mode = Receipt::Mode::kLetter;
  receipt.type = &type;
}

Envelope EnvelopeOf(const Receipt& receipt) {
  return EnvelopeOf(receipt, receipt.type->shape.size);
}

// Needs the lock.
absl::Status Receive(GroupState& group, const Pattern& pattern,
                     Receipt& receipt, const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(Aim(receipt, group, pattern));
  Engine& engine = *group.engine;
  Patience patience(wait);
  Post(engine, receipt);
  absl::Status status = Finish(engine, receipt, patience);
  if (status.ok()) return status;
  return Explain(engine, kReceiving, receipt.address, status);
}

absl::Status Redeem(Operation* probe, Receipt& receipt,
                    const WaitOptions& wait) {
  if (probe == nullptr || probe->held == nullptr) {
    return MovedFromError("Probed");
  }
  Engine& engine = *probe->engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  Patience patience(wait);
  const Call call(engine);
  receipt.group = probe->group;
  receipt.address = probe->matched;
  engine.mail().sorter().Hand(*probe, receipt);
  return Explain(engine, kReceiving, probe->matched,
                 Finish(engine, receipt, patience));
}

void DropIfSpent(Handle<Operation>& probe) {
  if (probe != nullptr && probe->held == nullptr) probe.reset();
}

}  // namespace

absl::Status SendTagged(GroupState* group, Rank place, Tag tag,
                        const Elements& data, SendMode mode,
                        const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(const int peer,
                         group->record->members().CheckedRankAt(place.value()));
  Engine& engine = *group->engine;
  const Address to = {group->record->id(), peer, tag.value()};
  Patience patience(wait);
  const Call call(engine);
  const absl::Status sent =
      mode == SendMode::kStandard
          ? SendStandard(engine, *group->record, to, data, patience)
          : SendAs(Outgoing::Kind::kSynchronous, engine, *group->record, to,
                   data, patience);
  return sent.ok() ? absl::OkStatus() : Explain(engine, "sending to", to, sent);
}

absl::Status SendToHandler(GroupState* group, Rank place, std::string_view name,
                           const Elements& data, const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(CheckName("handler", name));
  PCOMM_ASSIGN_OR_RETURN(const int peer,
                         group->record->members().CheckedRankAt(place.value()));
  Engine& engine = *group->engine;
  const Call call(engine);
  const uint64_t context = Address::HandlersOf(group->record->id());
  Patience patience(wait);
  const absl::Status sent =
      SendStandard(engine, *group->record, {context, peer, TagOfHandler(name)},
                   data, patience);
  if (sent.ok()) return absl::OkStatus();
  return Explain(engine,
                 absl::StrCat("sending to handler ", Quoted(name), " of"),
                 {context, peer, Address::kAnyTag}, sent);
}

absl::Status SendToAll(GroupState* group,
                       std::optional<std::string_view> handler, Tag tag,
                       const Elements& data, const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  if (handler) PCOMM_RETURN_IF_ERROR(CheckName("handler", *handler));
  if (data.bytes.size > size_t{1} << 30) {
    return absl::InvalidArgumentError(absl::StrCat(
        data.bytes.size,
        " bytes are over the limit of 1 GiB for a message to all"));
  }
  Engine& engine = *group->engine;
  Patience patience(wait);
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  Completion completion;
  engine.mail().courier()->Send(
      *group->record,
      handler ? Address::HandlersOf(group->record->id()) : group->record->id(),
      handler ? TagOfHandler(*handler) : tag.value(), *data.type, data.bytes,
      completion);
  absl::Status status;
  if (!engine.progress().dispatcher().InCallback()) {
    status = engine.progress().Await(completion, patience);
  }
  if (completion.ended()) {
    status = absl::IsCancelled(completion.status()) ? engine.status()
                                                    : completion.status();
  } else {
    engine.mail().courier()->Detach(completion);
    engine.progress().WakeSleepers();
  }
  return InContext(absl::StrCat("rank ", engine.rank(), ", sending to all"),
                   status);
}

absl::StatusOr<Envelope> ReceiveTagged(GroupState* group,
                                       const Pattern& pattern,
                                       const Elements& buffer,
                                       const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  Engine& engine = *group->engine;
  const Call call(engine);
  if (const Roster& roster = group->record->members();
      pattern.source >= 0 && pattern.source < roster.size()) {
    const int place = static_cast<int>(pattern.source);
    Bypass bypass = {{group->record->id(), roster.RankAt(place), pattern.tag},
                     *buffer.type,
                     buffer.bytes};
    if (engine.mail().TryToBypass(bypass, engine.progress())) {
      return Envelope{Rank(place), Tag(static_cast<int>(bypass.address.tag)),
                      bypass.size / buffer.type->shape.size};
    }
  }
  Receipt receipt;
  Into(receipt, buffer);
  PCOMM_RETURN_IF_ERROR(Receive(*group, pattern, receipt, wait));
  return EnvelopeOf(receipt);
}

absl::StatusOr<Delivery> ReceiveLetter(GroupState* group,
                                       const Pattern& pattern,
                                       const ElementType& type,
                                       const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  const Call call(*group->engine);
  Receipt receipt;
  IntoLetter(receipt, type);
  PCOMM_RETURN_IF_ERROR(Receive(*group, pattern, receipt, wait));
  return Deliver(receipt, EnvelopeOf(receipt), group->engine);
}

absl::StatusOr<Envelope> SendAndReceive(GroupState* group, Rank place, Tag tag,
                                        const Elements& data,
                                        const Pattern& pattern,
                                        const Elements& buffer,
                                        const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(const int peer,
                         group->record->members().CheckedRankAt(place.value()));
  Receipt receipt;
  Into(receipt, buffer);
  PCOMM_RETURN_IF_ERROR(Aim(receipt, *group, pattern));
  Engine& engine = *group->engine;
  const Address to = {group->record->id(), peer, tag.value()};
  Patience patience(wait);
  const Call call(engine);
  // With the receive posted first, a peer's send never waits for this rank's.
  Post(engine, receipt);
  absl::Status sent = receipt.status();
  if (!sent.ok()) return Explain(engine, kReceiving, receipt.address, sent);
  sent = SendStandard(engine, *group->record, to, data, patience);
  if (!sent.ok()) {
    const bool matched = !receipt.posted && receipt.status().ok();
    engine.mail().sorter().Drop(receipt);
    if (matched) {
      sent = absl::AbortedError(
          absl::StrCat("the receive took its message, but the send failed: ",
                       sent.message()));
    }
    return Explain(engine, "sending to", to, sent);
  }
  PCOMM_RETURN_IF_ERROR(Explain(engine, "having sent, receiving from",
                                receipt.address,
                                Finish(engine, receipt, patience)));
  return EnvelopeOf(receipt);
}

absl::StatusOr<Handle<Operation>> Probe(GroupState* group,
                                        const Pattern& pattern,
                                        const WaitOptions* wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  Handle<Operation> probe = NewOperation(*group);
  probe->mode = Receipt::Mode::kProbe;
  PCOMM_RETURN_IF_ERROR(Aim(*probe, *group, pattern));
  Engine& engine = *group->engine;
  const Call call(engine);
  Post(engine, *probe);
  if (wait == nullptr && !engine.progress().Check(*probe)) {
    engine.mail().sorter().Drop(*probe);
    return Handle<Operation>();
  }
  absl::Status status = probe->status();
  if (wait != nullptr) {
    Patience patience(*wait);
    status = Finish(engine, *probe, patience);
  }
  PCOMM_RETURN_IF_ERROR(Explain(engine, "probing", probe->address, status));
  probe->element_type = probe->held->type;
  probe->envelope = EnvelopeOf(
      *probe, engine.mail().sorter().ShapeOf(probe->element_type).size);
  return probe;
}

bool Holds(const Operation* probe, const ElementType& type) {
  return probe != nullptr && probe->element_type == type.fingerprint;
}

absl::StatusOr<Envelope> ReceiveProbed(Handle<Operation>& probe,
                                       const Elements& buffer,
                                       const WaitOptions& wait) {
  Receipt receipt;
  Into(receipt, buffer);
  const absl::Status status = Redeem(probe.get(), receipt, wait);
  const Envelope envelope = EnvelopeOf(probe.get());
  DropIfSpent(probe);
  PCOMM_RETURN_IF_ERROR(status);
  return envelope;
}

absl::StatusOr<Delivery> ReceiveProbed(Handle<Operation>& probe,
                                       const ElementType& type,
                                       const WaitOptions& wait) {
  Receipt receipt;
  IntoLetter(receipt, type);
  const absl::Status status = Redeem(probe.get(), receipt, wait);
  Delivery delivery;
  if (status.ok()) {
    delivery = Deliver(receipt, probe->envelope, probe->engine);
  }
  DropIfSpent(probe);
  PCOMM_RETURN_IF_ERROR(status);
  return delivery;
}

}  // namespace pcomm::internal
