// The operations on regions of mail_handles.h.

#include <utility>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/operation.h"

namespace pcomm::internal {
namespace {

// It has ended already if an argument is bad.
Handle<Operation> AimedOperation(GroupState* group, const Pattern& pattern,
                                 const RegionState* region) {
  if (absl::Status usable = CheckGroup(group); !usable.ok()) {
    return FailedOperation(std::move(usable));
  }
  Handle<Operation> operation = NewOperation(*group);
  absl::Status status = Aim(*operation, *group, pattern);
  status.Update(CheckRegionOf(*group->engine, region));
  if (!status.ok()) operation->End(std::move(status));
  return operation;
}

Handle<Operation> StartOutgoing(GroupState* group, Rank group_rank, Tag tag,
                                const ElementType& type,
                                const RegionState* region,
                                OutboundMessage::Kind kind) {
  Handle<Operation> operation =
      AimedOperation(group, {group_rank, tag}, region);
  const bool exposes = kind == OutboundMessage::Kind::kExposure;
  operation->verb = exposes ? "exposing a region to" : "sending to";
  operation->is_send = true;
  operation->ends_with_group = false;
  if (operation->ended()) return operation;
  const uint64_t context = group->record->id();
  const Call call(*group->engine);
  Start(*operation, operation->key.source,
        {.kind = kind,
         .group = group->record.get(),
         .context = exposes ? MatchKey::ExposuresOf(context) : context,
         .tag = tag.value(),
         .type = &type,
         .bytes = region->part.bytes(),
         .part = region->part});
  return operation;
}

// Call once it has ended, under the lock.
absl::Status Conclude(Operation& operation) {
  if (!operation.is_send && operation.status().ok()) {
    operation.envelope = EnvelopeOf(operation, operation.type->shape.size);
  }
  return Explain(*operation.engine, operation.verb, operation.key,
                 operation.status());
}

absl::Status Await(Operation* operation, Deadline& deadline, bool& ended) {
  ended = true;
  if (operation == nullptr) return MovedFromError("Pending");
  if (operation->engine == nullptr) return operation->status();
  Engine& engine = *operation->engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  const Call call(engine);
  const absl::Status waited = engine.progress().Await(*operation, deadline);
  ended = operation->ended();
  if (ended) return Conclude(*operation);
  return Explain(engine, operation->verb, operation->key,
                 InContext("it has not ended", waited));
}

bool IsLive(const Operation* operation) {
  return operation != nullptr && operation->engine != nullptr &&
         !operation->engine->inherited();
}

}  // namespace

Handle<Operation> FailedOperation(absl::Status status) {
  Handle<Operation> operation(new Operation());
  operation->End(std::move(status));
  return operation;
}

absl::Status CheckRegionOf(const Engine& engine, const RegionState* region) {
  if (region == nullptr) return MovedFromError("Region");
  if (region->engine.get() == &engine) return absl::OkStatus();
  return absl::InvalidArgumentError("the region belongs to another Job");
}

Handle<Operation> StartSend(GroupState* group, Rank peer, Tag tag,
                            const ElementType& type,
                            const RegionState* region) {
  return StartOutgoing(group, peer, tag, type, region,
                       OutboundMessage::Kind::kMessage);
}

Handle<Operation> StartExposure(GroupState* group, Rank peer, Tag tag,
                                const ElementType& type,
                                const RegionState* region) {
  return StartOutgoing(group, peer, tag, type, region,
                       OutboundMessage::Kind::kExposure);
}

Handle<Operation> StartReceive(GroupState* group, const Pattern& pattern,
                               const ElementType& type,
                               const RegionState* region) {
  Handle<Operation> operation = AimedOperation(group, pattern, region);
  if (operation->ended()) return operation;
  operation->type = &type;
  operation->part = region->part;
  operation->bytes = region->part.bytes();
  const Call call(*group->engine);
  Post(*group->engine, *operation);
  return operation;
}

absl::Status Await(Operation* operation, const WaitOptions& wait) {
  return AwaitAll({&operation, 1}, wait);
}

absl::Status AwaitAll(std::span<Operation* const> operations,
                      const WaitOptions& wait) {
  Deadline deadline(wait);
  absl::Status first_failure;
  for (Operation* operation : operations) {
    bool ended = false;
    absl::Status status = Await(operation, deadline, ended);
    if (!ended) return status;
    first_failure.Update(std::move(status));
  }
  return first_failure;
}

bool HasEnded(Operation* operation) {
  if (!IsLive(operation)) return true;
  const Call call(*operation->engine);
  if (!operation->engine->progress().Check(*operation)) return false;
  Conclude(*operation).IgnoreError();
  return true;
}

void Cancel(Operation* operation) {
  if (!IsLive(operation)) return;
  Engine& engine = *operation->engine;
  const Call call(engine);
  if (operation->ended()) return;
  if (operation->outbound != 0) {
    engine.p2p()
        .SendQueueFor(operation->key.source)
        ->Cancel(operation->outbound);
  } else {
    engine.p2p().matcher().Cancel(*operation);
  }
  engine.progress().WakeSleepers();
}

Envelope EnvelopeOf(const Operation* operation) {
  return operation == nullptr ? Envelope() : operation->envelope;
}

Member AsMember(Operation* operation) {
  if (operation == nullptr || operation->engine == nullptr) return {};
  return {&operation->engine, operation};
}

void HandleDeleter::operator()(Operation* operation) const {
  if (operation->engine == nullptr) return delete operation;
  Engine& engine = *operation->engine;
  if (engine.inherited()) return;
  Call call(engine);
  call.Outlast(operation->engine);
  const bool leaves_work = !operation->ended() || operation->held != nullptr;
  if (operation->outbound != 0 && !operation->ended()) {
    engine.p2p()
        .SendQueueFor(operation->key.source)
        ->Detach(operation->outbound);
  }
  engine.p2p().matcher().Drop(*operation);
  if (leaves_work) engine.progress().WakeSleepers();
  delete operation;
}

}  // namespace pcomm::internal
