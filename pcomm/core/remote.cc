// The one-sided access of mail_handles.h.

#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/operation.h"
#include "pcomm/p2p/direct.h"

namespace pcomm::internal {
namespace {

constexpr char kPutting[] = "putting into the region of";
constexpr char kGetting[] = "getting from the region of";

absl::Status CheckRemote(const Operation* remote) {
  if (remote == nullptr) return MovedFromError("Remote");
  return remote->engine->CheckNotInherited();
}

// One put or get. It needs the lock.
class Reach {
 public:
  Reach(const Operation& remote, size_t offset, const Bytes& bytes)
      : remote_(remote),
        engine_(*remote.engine),
        exposure_(*remote.held),
        peer_(remote.matched.source),
        first_(offset),
        offset_(offset * remote.type->shape.size),
        bytes_(bytes) {}

  absl::Status Check() const {
    if (exposure_.stage == InboundMessage::Stage::kOver)
      return exposure_.why_over;
    const size_t count = bytes_.size / remote_.type->shape.size;
    const size_t available = remote_.envelope.count;
    if (first_ <= available && count <= available - first_) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(absl::StrCat(
        count, " elements at ", first_, " are outside its ", available));
  }

  // Returns whether it could.
  bool PutDirectly(const Part& part) const {
    engine_.mutex().AssumeHeld();
    return exposure_.window != nullptr &&
           WriteThrough(*exposure_.window, engine_.peers().CarrierTo(peer_),
                        bytes_, part, offset_, engine_.p2p().counts());
  }
  OutboundMessage PutInChunks(const Part& part) const {
    // The owner applies these in its own time, so a later put must not go
    // round.
    exposure_.window.reset();
    return {.kind = OutboundMessage::Kind::kPut,
            .bytes = bytes_,
            .part = part,
            .exposure = exposure_.transfer,
            .offset = offset_};
  }

  // Ends `receipt`, or posts it for the owner's answer.
  void Get(ReceiveRequest& receive) const {
    engine_.mutex().AssumeHeld();
    PointToPoint& p2p = engine_.p2p();
    receive.type = remote_.type;
    receive.group = remote_.group;
    receive.bytes = bytes_;
    receive.key = {MatchKey::kReplies, peer_, p2p.NewReplyTag()};
    if (exposure_.window != nullptr &&
        ReadThrough(*exposure_.window, offset_, bytes_.size, bytes_,
                    p2p.counts())) {
      return receive.End(absl::OkStatus());
    }
    Post(engine_, receive);
    p2p.SendQueueFor(peer_)->Post(
        GetRequest{exposure_.transfer, offset_, bytes_.size, receive.key.tag});
  }

 private:
  const Operation& remote_;
  Engine& engine_;
  InboundMessage& exposure_;
  int peer_;
  size_t first_;
  size_t offset_;
  Bytes bytes_;
};

// Calls `start` under the lock, unless the arguments are bad.
template <typename Function>
Handle<Operation> StartAccess(Operation* remote, size_t offset,
                              const RegionState* region, const char* verb,
                              Function start) {
  if (absl::Status usable = CheckRemote(remote); !usable.ok()) {
    return FailedOperation(std::move(usable));
  }
  Handle<Operation> operation(new Operation());
  operation->engine = remote->engine;

  operation->verb = verb;
  operation->is_send = true;
  operation->key = remote->matched;
  const Call call(*remote->engine);
  operation->shared_group = GroupRef(*remote->group);
  absl::Status status = CheckRegionOf(*remote->engine, region);
  if (status.ok()) {
    const Reach reach(*remote, offset, region->part.bytes());
    status = reach.Check();
    if (status.ok()) start(*operation, reach);
  }
  if (!status.ok()) operation->End(std::move(status));
  return operation;
}

}  // namespace

absl::StatusOr<Handle<Operation>> OpenRemote(GroupState* group,
                                             const Pattern& pattern,
                                             const ElementType& type,
                                             const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  Handle<Operation> remote = NewOperation(*group);
  PCOMM_RETURN_IF_ERROR(Aim(*remote, *group, pattern));
  remote->mode = ReceiveRequest::Mode::kRemote;
  remote->type = &type;
  remote->key.context = MatchKey::ExposuresOf(remote->key.context);
  Engine& engine = *group->engine;
  Deadline deadline(wait);
  const Call call(engine);
  Post(engine, *remote);
  PCOMM_RETURN_IF_ERROR(Explain(engine, "awaiting a region of", remote->key,
                                Finish(engine, *remote, deadline)));
  remote->envelope = EnvelopeOf(*remote, type.shape.size);
  return remote;
}

absl::Status Put(Operation* remote, size_t offset, const Bytes& data,
                 const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckRemote(remote));
  Engine& engine = *remote->engine;
  Deadline deadline(wait);
  const Call call(engine);
  engine.progress().CountHit();
  const Reach reach(*remote, offset, data);
  absl::Status status = reach.Check();
  if (status.ok() && !reach.PutDirectly({})) {
    status = SendBorrowed(engine, remote->matched.source, reach.PutInChunks({}),
                          deadline);
  }
  return Explain(engine, kPutting, remote->matched, status);
}

absl::Status Get(Operation* remote, size_t offset, const Bytes& buffer,
                 const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckRemote(remote));
  Engine& engine = *remote->engine;
  Deadline deadline(wait);
  const Call call(engine);
  const Reach reach(*remote, offset, buffer);
  absl::Status status = reach.Check();
  if (status.ok()) {
    ReceiveRequest receive;
    reach.Get(receive);
    status = Finish(engine, receive, deadline);
  }
  return Explain(engine, kGetting, remote->matched, status);
}

Handle<Operation> StartPut(Operation* remote, size_t offset,
                           const RegionState* region) {
  return StartAccess(remote, offset, region, kPutting,
                     [&](Operation& put, const Reach& reach) {
                       const int peer = put.key.source;
                       put.engine->mutex().AssumeHeld();
                       Carrier& carrier = put.engine->peers().CarrierTo(peer);
                       if (!reach.PutDirectly(region->part)) {
                         Start(put, peer, reach.PutInChunks(region->part));
                       } else if (carrier.shares_memory()) {
                         put.End(absl::OkStatus());
                       } else {
                         put.mark = carrier.Flush(peer, Safety::kOnItsWay);
                         put.engine->progress().WakeSleepers();
                       }
                     });
}

Handle<Operation> StartGet(Operation* remote, size_t offset,
                           const RegionState* region) {
  return StartAccess(remote, offset, region, kGetting,
                     [&](Operation& get, const Reach& reach) {
                       get.part = region->part;
                       reach.Get(get);
                     });
}

absl::Status Release(Handle<Operation> remote) {
  PCOMM_RETURN_IF_ERROR(CheckRemote(remote.get()));
  Engine& engine = *remote->engine;
  absl::Status status;
  {
    const Call call(engine);
    InboundMessage& exposure = *remote->held;
    status = Explain(engine, "releasing the region of", remote->matched,
                     exposure.why_over);
    engine.p2p().rendezvous().Close(exposure, Outcome::kReceived,
                                    absl::OkStatus());
  }
  return status;
}

}  // namespace pcomm::internal
