// The blocking tagged calls of mail_handles.h.

#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/operation.h"

namespace pcomm::internal {
namespace {

constexpr std::string_view kReceiving = "receiving from";

// These two need the lock. The source in `to` is the peer.
[[gnu::noinline]] absl::Status SendAs(OutboundMessage::Kind kind,
                                      Engine& engine, GroupRecord& group,
                                      const MatchKey& to, const Elements& data,
                                      Deadline& deadline) {
  return SendBorrowed(engine, to.source,
                      {.kind = kind,
                       .group = &group,
                       .context = to.context,
                       .tag = to.tag,
                       .type = data.type,
                       .bytes = data.bytes},
                      deadline);
}

inline absl::Status SendStandard(Engine& engine, GroupRecord& group,
                                 const MatchKey& to, const Elements& data,
                                 Deadline& deadline) {
  if (TrySendNow(engine, group, to.source, to.context, to.tag, data)) {
    return absl::OkStatus();
  }
  return SendAs(OutboundMessage::Kind::kMessage, engine, group, to, data,
                deadline);
}

void Into(ReceiveRequest& receive, const Elements& buffer) {
  receive.type = buffer.type;
  receive.bytes = buffer.bytes;
}

void IntoLetter(ReceiveRequest& receive, const ElementType& type) {
  receive.mode = ReceiveRequest::Mode::kBounceBuffer;
  receive.type = &type;
}

Envelope EnvelopeOf(const ReceiveRequest& receive) {
  return EnvelopeOf(receive, receive.type->shape.size);
}

// Needs the lock.
absl::Status Receive(GroupState& group, const Pattern& pattern,
                     ReceiveRequest& receive, const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(Aim(receive, group, pattern));
  Engine& engine = *group.engine;
  Deadline deadline(wait);
  Post(engine, receive);
  absl::Status status = Finish(engine, receive, deadline);
  if (status.ok()) return status;
  return Explain(engine, kReceiving, receive.key, status);
}

absl::Status Redeem(Operation* probe, ReceiveRequest& receive,
                    const WaitOptions& wait) {
  if (probe == nullptr || probe->held == nullptr) {
    return MovedFromError("Probed");
  }
  Engine& engine = *probe->engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  Deadline deadline(wait);
  const Call call(engine);
  receive.group = probe->group;
  receive.key = probe->matched;
  engine.p2p().matcher().Hand(*probe, receive);
  return Explain(engine, kReceiving, probe->matched,
                 Finish(engine, receive, deadline));
}

void DropIfSpent(Handle<Operation>& probe) {
  if (probe != nullptr && probe->held == nullptr) probe.reset();
}

}  // namespace

absl::Status SendTagged(GroupState* group, Rank group_rank, Tag tag,
                        const Elements& data, SendMode mode,
                        const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(
      const int peer,
      group->record->members().CheckedJobRankOf(group_rank.value()));
  Engine& engine = *group->engine;
  const MatchKey to = {group->record->id(), peer, tag.value()};
  Deadline deadline(wait);
  const Call call(engine);
  const absl::Status sent =
      mode == SendMode::kStandard
          ? SendStandard(engine, *group->record, to, data, deadline)
          : SendAs(OutboundMessage::Kind::kSynchronous, engine, *group->record,
                   to, data, deadline);
  return sent.ok() ? absl::OkStatus() : Explain(engine, "sending to", to, sent);
}

absl::Status SendToHandler(GroupState* group, Rank group_rank,
                           std::string_view name, const Elements& data,
                           const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(CheckName("handler", name));
  PCOMM_ASSIGN_OR_RETURN(
      const int peer,
      group->record->members().CheckedJobRankOf(group_rank.value()));
  Engine& engine = *group->engine;
  const Call call(engine);
  const uint64_t context = MatchKey::HandlersOf(group->record->id());
  Deadline deadline(wait);
  const absl::Status sent =
      SendStandard(engine, *group->record, {context, peer, TagOfHandler(name)},
                   data, deadline);
  if (sent.ok()) return absl::OkStatus();
  return Explain(engine,
                 absl::StrCat("sending to handler ", Quoted(name), " of"),
                 {context, peer, MatchKey::kAnyTag}, sent);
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
  Deadline deadline(wait);
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  Request completion;
  engine.p2p().forwarder()->Send(
      *group->record,
      handler ? MatchKey::HandlersOf(group->record->id()) : group->record->id(),
      handler ? TagOfHandler(*handler) : tag.value(), *data.type, data.bytes,
      completion);
  absl::Status status;
  if (!engine.progress().dispatcher().InCallback()) {
    status = engine.progress().Await(completion, deadline);
  }
  if (completion.ended()) {
    status = absl::IsCancelled(completion.status()) ? engine.status()
                                                    : completion.status();
  } else {
    engine.p2p().forwarder()->Detach(completion);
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
  if (const RankMap& rank_map = group->record->members();
      pattern.source >= 0 && pattern.source < rank_map.size()) {
    const int group_rank = static_cast<int>(pattern.source);
    Bypass bypass = {
        {group->record->id(), rank_map.JobRankOf(group_rank), pattern.tag},
        *buffer.type,
        buffer.bytes};
    if (engine.p2p().TryToBypass(bypass, engine.progress())) {
      return Envelope{Rank(group_rank), Tag(static_cast<int>(bypass.key.tag)),
                      bypass.size / buffer.type->shape.size};
    }
  }
  ReceiveRequest receive;
  Into(receive, buffer);
  PCOMM_RETURN_IF_ERROR(Receive(*group, pattern, receive, wait));
  return EnvelopeOf(receive);
}

absl::StatusOr<Delivery> ReceiveLetter(GroupState* group,
                                       const Pattern& pattern,
                                       const ElementType& type,
                                       const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  const Call call(*group->engine);
  ReceiveRequest receive;
  IntoLetter(receive, type);
  PCOMM_RETURN_IF_ERROR(Receive(*group, pattern, receive, wait));
  return Deliver(receive, EnvelopeOf(receive), group->engine);
}

absl::StatusOr<Envelope> SendAndReceive(GroupState* group, Rank group_rank,
                                        Tag tag, const Elements& data,
                                        const Pattern& pattern,
                                        const Elements& buffer,
                                        const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_ASSIGN_OR_RETURN(
      const int peer,
      group->record->members().CheckedJobRankOf(group_rank.value()));
  ReceiveRequest receive;
  Into(receive, buffer);
  PCOMM_RETURN_IF_ERROR(Aim(receive, *group, pattern));
  Engine& engine = *group->engine;
  const MatchKey to = {group->record->id(), peer, tag.value()};
  Deadline deadline(wait);
  const Call call(engine);
  // With the receive posted first, a peer's send never waits for this rank's.
  Post(engine, receive);
  absl::Status sent = receive.status();
  if (!sent.ok()) return Explain(engine, kReceiving, receive.key, sent);
  sent = SendStandard(engine, *group->record, to, data, deadline);
  if (!sent.ok()) {
    const bool matched = !receive.posted && receive.status().ok();
    engine.p2p().matcher().Drop(receive);
    if (matched) {
      sent = absl::AbortedError(
          absl::StrCat("the receive took its message, but the send failed: ",
                       sent.message()));
    }
    return Explain(engine, "sending to", to, sent);
  }
  PCOMM_RETURN_IF_ERROR(Explain(engine, "having sent, receiving from",
                                receive.key,
                                Finish(engine, receive, deadline)));
  return EnvelopeOf(receive);
}

absl::StatusOr<Handle<Operation>> Probe(GroupState* group,
                                        const Pattern& pattern,
                                        const WaitOptions* wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  Handle<Operation> probe = NewOperation(*group);
  probe->mode = ReceiveRequest::Mode::kProbe;
  PCOMM_RETURN_IF_ERROR(Aim(*probe, *group, pattern));
  Engine& engine = *group->engine;
  const Call call(engine);
  Post(engine, *probe);
  if (wait == nullptr && !engine.progress().Check(*probe)) {
    engine.p2p().matcher().Drop(*probe);
    return Handle<Operation>();
  }
  absl::Status status = probe->status();
  if (wait != nullptr) {
    Deadline deadline(*wait);
    status = Finish(engine, *probe, deadline);
  }
  PCOMM_RETURN_IF_ERROR(Explain(engine, "probing", probe->key, status));
  probe->element_type = probe->held->type;
  probe->envelope = EnvelopeOf(
      *probe, engine.p2p().matcher().ShapeOf(probe->element_type).size);
  return probe;
}

bool Holds(const Operation* probe, const ElementType& type) {
  return probe != nullptr && probe->element_type == type.fingerprint;
}

absl::StatusOr<Envelope> ReceiveProbed(Handle<Operation>& probe,
                                       const Elements& buffer,
                                       const WaitOptions& wait) {
  ReceiveRequest receive;
  Into(receive, buffer);
  const absl::Status status = Redeem(probe.get(), receive, wait);
  const Envelope envelope = EnvelopeOf(probe.get());
  DropIfSpent(probe);
  PCOMM_RETURN_IF_ERROR(status);
  return envelope;
}

absl::StatusOr<Delivery> ReceiveProbed(Handle<Operation>& probe,
                                       const ElementType& type,
                                       const WaitOptions& wait) {
  ReceiveRequest receive;
  IntoLetter(receive, type);
  const absl::Status status = Redeem(probe.get(), receive, wait);
  Delivery delivery;
  if (status.ok()) {
    delivery = Deliver(receive, probe->envelope, probe->engine);
  }
  DropIfSpent(probe);
  PCOMM_RETURN_IF_ERROR(status);
  return delivery;
}

}  // namespace pcomm::internal
