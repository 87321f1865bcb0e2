#include "pcomm/p2p/tree_forwarder.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "pcomm/base/wire.h"
#include "pcomm/peer/frames.h"
#include "pcomm/peer/spanning_tree.h"

namespace pcomm::internal {
namespace {

// In front of the message's bytes.
struct ForwardHeader {
  int32_t origin = 0;  // Its place among the members.
  uint64_t context = 0;
  int64_t tag = 0;
  TypeAnnouncement type = {};
  Lineage group = {};
  std::string members = {};  // Their ranks, unless they are the whole job.
  static auto Fields(auto& s) {
    return std::tie(s.origin, s.context, s.tag, s.type, s.group, s.members);
  }
};

Part PartOver(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return {std::make_shared<Storage>(std::as_writable_bytes(std::span(*owner)),
                                    owner),
          0, owner->size()};
}

std::string TakeText(ReceiveRequest& receive) {
  const std::unique_ptr<BounceBuffer> bounce_buffer =
      std::move(receive.bounce_buffer);
  // Any object may be read as chars.
  return {reinterpret_cast<const char*>(bounce_buffer->payload()),
          receive.size};
}

// Empty if a rank is out of range.
std::vector<int> MembersOf(const ForwardHeader& header, int job_size) {
  std::vector<int> ranks;
  WireReader reader(header.members);
  for (int rank = 0; reader.Read(rank); ranks.push_back(rank)) {
    if (rank < 0 || rank >= job_size) return {};
  }
  for (int rank = 0; header.members.empty() && rank < job_size; ++rank) {
    ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

const ElementType& TreeForwarder::ParcelType() {
  static const auto* const type = new ElementType({"a message to all", 1, 1});
  return *type;
}

TreeForwarder::TreeForwarder(int rank, std::span<const int> hosts,
                             GroupTable& groups, TagMatcher& matcher,
                             std::function<SendQueue*(int)> send_queue_for)
    : hosts_(hosts),
      groups_(groups),
      matcher_(matcher),
      send_queue_for_(std::move(send_queue_for)),
      world_(RankMap::OfJob(rank, static_cast<int>(hosts.size()))) {
  Expect(next_, {MatchKey::kToAll, MatchKey::kAnySource, MatchKey::kAnyTag});
}

TreeForwarder::~TreeForwarder() {
  matcher_.Drop(next_);
  for (Errand& errand : errands_) {
    for (ReceiveRequest& answer : errand.answers) matcher_.Drop(answer);
    if (errand.waiter != nullptr) errand.waiter->End(absl::CancelledError());
  }
}

void TreeForwarder::OnSignal() {
  stirred_ = true;
  Signal();
}

void TreeForwarder::Expect(ReceiveRequest& receive, const MatchKey& key) {
  receive.Restart();
  receive.mode = ReceiveRequest::Mode::kBounceBuffer;
  receive.key = key;
  receive.type = &ParcelType();

  receive.set_observer(this);
  matcher_.Post(receive);
}

void TreeForwarder::Send(GroupRecord& group, uint64_t context, int64_t tag,
                         const ElementType& type, const Bytes& bytes,
                         Request& waiter) {
  const RankMap& members = group.members();
  ForwardHeader header = {members.own_group_rank(),
                          context,
                          tag,
                          {type.fingerprint, type.shape},
                          groups_.LineageOf(group)};
  for (int group_rank = 0;
       !members.is_whole_job() && group_rank < members.size(); ++group_rank) {
    WireWriter(header.members).Write(members.JobRankOf(group_rank));
  }
  std::string fragment = ToWire(header);
  fragment.resize(fragment.size() + bytes.size);
  Cursor(bytes).Gather(
      std::as_writable_bytes(std::span(fragment)).last(bytes.size));
  Errand& errand = errands_.emplace_back();
  errand.waiter = &waiter;
  errand.group = GroupRef(group);
  groups_.HoldNotices(group);
  errand.status = PassOn(errand, std::move(fragment));
  OnSignal();
}

void TreeForwarder::Detach(const Request& waiter) {
  for (Errand& errand : errands_) {
    if (errand.waiter == &waiter) errand.waiter = nullptr;
  }
}

bool TreeForwarder::Serve() {
  stirred_ = false;
  if (next_.ended()) Accept();
  errands_.remove_if([this](Errand& errand) {
    if (!std::ranges::all_of(errand.answers, &ReceiveRequest::ended))
      return false;
    Answer(errand);
    return true;
  });
  return true;
}

void TreeForwarder::Accept() {
  const absl::Status status = next_.status();
  if (absl::IsFailedPrecondition(status)) return;  // This rank is leaving.
  Errand& errand = errands_.emplace_back();
  errand.parent = next_.matched.source;
  errand.ticket = next_.matched.tag;
  errand.status = status.ok() ? PassOn(errand, TakeText(next_)) : status;
  if (!status.ok()) matcher_.Discard(next_.matched);
  Expect(next_, next_.key);
}

absl::Status TreeForwarder::PassOn(Errand& errand, std::string fragment) {
  WireReader reader(fragment);
  ForwardHeader header;
  std::vector<int> ranks;
  if (reader.Read(header)) ranks = MembersOf(header, world_.size());
  const auto self = std::ranges::find(ranks, world_.own_group_rank());
  if (self == ranks.end() || header.origin < 0 ||
      std::cmp_greater_equal(header.origin, ranks.size())) {
    return absl::DataLossError("a message to a group is malformed");
  }
  if (errand.parent >= 0) {
    const GroupRef group = groups_.Resolve(header.group);
    matcher_.On(errand.parent, header.type);
    matcher_.File({header.context, ranks[header.origin], header.tag},
                  header.type.fingerprint,
                  std::as_bytes(std::span(reader.rest())));
  }
  std::vector<int> hosts(ranks.size());
  std::ranges::transform(ranks, hosts.begin(),
                         [&](int rank) { return hosts_[rank]; });
  Branch branch =
      BranchOf(hosts, header.origin, static_cast<int>(self - ranks.begin()));
  branch.children.insert(branch.children.end(), branch.neighbours.begin(),
                         branch.neighbours.end());
  const Part part = PartOver(std::move(fragment));
  const int64_t ticket = ++last_ticket_;
  for (const int child : branch.children) {
    Dispatch(ranks[child], MatchKey::kToAll, ticket, part);
    Expect(errand.answers.emplace_back(),
           {MatchKey::kFromAll, ranks[child], ticket});
  }
  return absl::OkStatus();
}

void TreeForwarder::Answer(Errand& errand) {
  for (ReceiveRequest& answer : errand.answers) {
    errand.status.Update(answer.status());
    if (!answer.status().ok() || answer.size == 0) continue;
    errand.status.Update(FromWire<StatusOnWire>(TakeText(answer))
                             .value_or(StatusOnWire())
                             .ToError());
  }
  if (errand.waiter != nullptr) errand.waiter->End(errand.status);
  if (errand.parent < 0) return groups_.ReleaseNotices(*errand.group);
  Dispatch(
      errand.parent, MatchKey::kFromAll, errand.ticket,
      PartOver(errand.status.ok() ? ""
                                  : ToWire(StatusOnWire::Of(errand.status))));
}

void TreeForwarder::Dispatch(int peer, uint64_t context, int64_t tag,
                             const Part& part) {
  if (SendQueue* const send_queue = send_queue_for_(peer)) {
    send_queue->Start({.context = context,
                       .tag = tag,
                       .type = &ParcelType(),
                       .bytes = part.bytes(),
                       .part = part});
  }
}

}  // namespace pcomm::internal
