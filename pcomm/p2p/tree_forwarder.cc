#include "pcomm/p2p/tree_forwarder.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iterator>
#include <list>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_on_wire.h"
#include "pcomm/base/wire.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/storage.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/peer/spanning_tree.h"
#include "pcomm/progress/request.h"
#include "pcomm/progress/services.h"

namespace pcomm::internal {
namespace {

constexpr size_t kWindowCost = 128 << 10;

// This follows the payload, so that a receiver can keep the payload where it
// has landed. Its own size follows it.
struct ForwardHeader {
  int32_t origin = 0;  // This is a group rank.
  uint64_t context = 0;
  int64_t tag = 0;
  TypeAnnouncement type = {};
  Lineage group = {};
  // These are job ranks. The list is empty if the group is the whole job.
  std::vector<int32_t> members = {};
  uint8_t serves_recovery = 0;
  // This is 1 for the message of SendLast, which has no payload.
  uint8_t is_last = 0;

  static auto Fields(auto& s) {
    return std::tie(s.origin, s.context, s.tag, s.type, s.group, s.members,
                    s.serves_recovery, s.is_last);
  }
};

std::string_view AsText(const std::byte* data, size_t size) {
  // Any object may be read as chars.
  return {reinterpret_cast<const char*>(data), size};
}

Buffer BufferOver(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return Buffer::In(std::make_shared<Storage>(
                        std::as_writable_bytes(std::span(*owner)), owner),
                    0, owner->size(), &TreeForwarder::MessageType());
}

// Completes the header of a message from this rank, and encodes it with its
// size.
std::string TrailerOf(ForwardHeader header, const GroupRecord& group,
                      const GroupTable& groups) {
  const RankMap& members = group.members();
  header.origin = members.own_group_rank();
  header.group = groups.LineageOf(group);
  header.serves_recovery = group.kind() == GroupKind::kRecovery ? 1 : 0;
  for (int rank = 0; !members.is_whole_job() && rank < members.size(); ++rank) {
    header.members.push_back(members.JobRankOf(rank));
  }
  const std::string trailer = ToWire(header);
  return trailer + ToWire(static_cast<uint32_t>(trailer.size()));
}

// Returns the header with all members listed, and shortens `message` to its
// payload.
std::optional<ForwardHeader> TakeHeader(std::string_view& message,
                                        int job_size) {
  uint32_t size = 0;
  if (message.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, &message[message.size() - sizeof size], sizeof size);
  message.remove_suffix(sizeof size);
  if (message.size() < size) return std::nullopt;
  auto header = FromWire<ForwardHeader>(message.substr(message.size() - size));
  message.remove_suffix(size);
  if (!header) return std::nullopt;
  if (header->members.empty()) {
    header->members.resize(job_size);
    std::iota(header->members.begin(), header->members.end(), 0);
  }
  const auto is_rank = [&](int rank) { return rank >= 0 && rank < job_size; };
  if (!std::ranges::all_of(header->members, is_rank) || header->origin < 0 ||
      std::cmp_greater_equal(header->origin, header->members.size())) {
    return std::nullopt;
  }
  return header;
}

// Returns the payload as a received message. A large one stays in its storage,
// from which it is also passed on.
std::unique_ptr<BounceBuffer> PayloadOf(const Buffer& message, size_t size) {
  if (message.size > kEagerLimit) {
    return std::make_unique<BounceBuffer>(message.storage);
  }
  return std::make_unique<BounceBuffer>(std::span(message.data, size));
}

}  // namespace

const ElementType& TreeForwarder::MessageType() {
  static const auto* const type = new ElementType({"a message to all", 1, 1});
  return *type;
}

TreeForwarder::TreeForwarder(int rank, std::span<const int> hosts,
                             GroupTable& groups, TagMatcher& matcher,
                             std::function<SendQueue*(int)> queue_for)
    : rank_(rank),
      hosts_(hosts),
      groups_(groups),
      matcher_(matcher),
      queue_for_(std::move(queue_for)) {
  Expect(next_, {MatchKey::kToAll, MatchKey::kAnySource, MatchKey::kAnyTag});
}

TreeForwarder::~TreeForwarder() {
  for (auto& [group, window] : windows_by_group_) {
    hops_.splice(hops_.end(), window.waiting);
  }
  for (const Hop& hop : hops_) {
    if (hop.request != nullptr) hop.request->End(absl::CancelledError());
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
  receive.buffer.type = &MessageType();
  receive.set_observer(this);
  matcher_.Post(receive);
}

// The origin.

std::string TreeForwarder::TrailerFor(const GroupRecord& group,
                                      uint64_t context, int64_t tag,
                                      const ElementType& type) const {
  return TrailerOf(
      {.context = context, .tag = tag, .type = {type.id(), type.shape()}},
      group, groups_);
}

bool TreeForwarder::WindowIsFull(const GroupRecord& group) const {
  const auto window = windows_by_group_.find(group.id());
  return window != windows_by_group_.end() &&
         window->second.cost >= kWindowCost;
}

void TreeForwarder::Send(GroupRecord& group, Buffer message,
                         ToAllRequest& request) {
  Hop& hop = windows_by_group_[group.id()].waiting.emplace_back();
  hop.group = GroupRef(group);
  hop.cost = CostOf(message.size);
  hop.request = &request;
  request.slot_ = &hop.request;
  hop.message = std::move(message);
  hop.message.type = &MessageType();
  groups_.HoldNotices(group);
  OpenWindow(group.id());
}

void TreeForwarder::OpenWindow(uint64_t group) {
  Window& window = windows_by_group_.at(group);
  while (!window.waiting.empty() && window.cost < kWindowCost)
    SendOldest(window);
  if (window.cost == 0) windows_by_group_.erase(group);
}

void TreeForwarder::SendOldest(Window& window) {
  hops_.splice(hops_.end(), window.waiting, window.waiting.begin());
  Hop& hop = hops_.back();
  window.cost += hop.cost;
  hop.status.Update(PassOn(hop, std::exchange(hop.message, {})));
  OnSignal();
}

void TreeForwarder::SendLast(uint64_t group) {
  const auto found = windows_by_group_.find(group);
  if (found == windows_by_group_.end()) return;
  Window& window = found->second;
  GroupRecord& record = *groups_.Find(group);
  groups_.HoldNotices(record);
  window.waiting.push_back(
      {.group = GroupRef(record),
       .cost = CostOf(0),
       .message = BufferOver(TrailerOf({.is_last = 1}, record, groups_))});
  while (!window.waiting.empty()) SendOldest(window);
}

void TreeForwarder::SignalRequests() {
  const auto signal = [](std::list<Hop>& hops) {
    for (const Hop& hop : hops) {
      if (hop.request != nullptr) hop.request->Signal();
    }
  };
  signal(hops_);
  for (auto& [group, window] : windows_by_group_) signal(window.waiting);
}

// Every member.

Served TreeForwarder::Serve() {
  stirred_ = false;
  if (next_.ended()) TakeFromParent();
  for (auto next = hops_.begin(); next != hops_.end();) {
    const auto hop = next++;
    if (std::ranges::all_of(hop->answers, &Request::ended)) Conclude(hop);
  }
  return Served::kShortStep;
}

void TreeForwarder::TakeFromParent() {
  const absl::Status status = next_.status();

  Hop& hop = hops_.emplace_back();
  hop.parent = next_.matched.peer;
  hop.ticket = next_.matched.tag;
  if (status.ok()) {
    const std::unique_ptr<BounceBuffer> came = std::move(next_.bounce_buffer);
    hop.status.Update(PassOn(
        hop,
        came->storage() != nullptr
            ? Buffer::In(came->storage(), BounceBuffer::kPayloadOffset,
                         next_.size, &MessageType())
            : BufferOver(std::string(AsText(came->payload(), next_.size)))));
  } else {
    hop.status = InContext(absl::StrCat("on rank ", rank_), status);
    matcher_.Discard(next_.matched);
  }
  Expect(next_, next_.key);
}

absl::Status TreeForwarder::PassOn(Hop& hop, const Buffer& message) {
  std::string_view payload = AsText(message.data, message.size);
  const std::optional<ForwardHeader> header =
      TakeHeader(payload, static_cast<int>(hosts_.size()));
  if (!header || std::ranges::count(header->members, rank_) == 0) {
    return absl::DataLossError("a message to a group is malformed");
  }
  const std::vector<int32_t>& members = header->members;
  absl::Status status;

  if (hop.parent >= 0 && header->is_last != 0) {
    hop.group = groups_.Resolve(header->group);
    StopWithholdingFrom(members[header->origin], *hop.group);
  } else if (hop.parent >= 0) {
    const int origin = members[header->origin];
    hop.group = groups_.Resolve(header->group);
    if (header->serves_recovery == 0) hop.origin = origin;
    // No answer is withheld in a revoked group, so nothing else would bound it.
    if (IsOverBudget(hop)) status = hop.group->revocation();
    if (matcher_.closed())
      status = absl::UnavailableError(
          absl::StrCat("rank ", rank_, " is leaving the job"));
    if (status.ok()) {
      hop.cost = CostOf(payload.size());
      matcher_.On(hop.parent, header->type);
      matcher_.OnForwarded({header->context, origin, header->tag},
                           header->type.id, PayloadOf(message, payload.size()),
                           payload.size());
    }
  }

  std::vector<int> hosts(members.size());
  std::ranges::transform(members, hosts.begin(),
                         [&](int rank) { return hosts_[rank]; });
  Branch branch = BranchOf(
      hosts, header->origin,
      static_cast<int>(std::ranges::find(members, rank_) - members.begin()));
  branch.children.insert(branch.children.end(), branch.neighbours.begin(),
                         branch.neighbours.end());
  const OutboundMessage outbound = {
      .context = MatchKey::kToAll, .tag = ++last_ticket_, .buffer = message};
  for (const int child : branch.children) {
    if (SendQueue* const queue = queue_for_(members[child])) {
      const absl::Status prepared = queue->Prepare(outbound);
      status.Update(prepared);
      if (!prepared.ok()) continue;
      queue->Start(outbound);
    }
    Expect(hop.answers.emplace_back(),
           {MatchKey::kFromAll, members[child], outbound.tag});
  }
  return status;
}

// Like any sender, an origin may have kFirstCredit waiting whatever the budget.
bool TreeForwarder::IsOverBudget(const Hop& hop) const {
  return withholds_ && hop.origin >= 0 && !matcher_.credits().has_room() &&
         matcher_.ForwardedCostOf(hop.origin) > kFirstCredit + hop.cost;
}

void TreeForwarder::Conclude(std::list<Hop>::iterator hop) {
  for (const ReceiveRequest& answer : hop->answers) {
    hop->status.Update(answer.status());
    if (!answer.status().ok() || answer.size == 0) continue;
    hop->status.Update(FromWire<StatusOnWire>(
                           AsText(answer.bounce_buffer->payload(), answer.size))
                           .value_or(StatusOnWire())
                           .ToError());
  }
  hop->answers.clear();

  if (hop->parent < 0) {
    if (hop->request != nullptr) hop->request->End(hop->status);
    const uint64_t group = hop->group->id();
    windows_by_group_.at(group).cost -= hop->cost;
    OpenWindow(group);
    groups_.ReleaseNotices(*hop->group);
  } else if (IsOverBudget(*hop) && hop->group->revocation().ok()) {
    std::list<Hop>& withheld = withheld_by_origin_[hop->origin];
    return withheld.splice(withheld.end(), hops_, hop);
  } else {
    AnswerParent(*hop);
  }
  hops_.erase(hop);
}

void TreeForwarder::AnswerParent(const Hop& hop) {
  if (SendQueue* const queue = queue_for_(hop.parent)) {
    queue->Start(
        {.context = MatchKey::kFromAll,
         .tag = hop.ticket,
         .buffer = BufferOver(
             hop.status.ok() ? "" : ToWire(StatusOnWire::Of(hop.status)))});
  }
}

void TreeForwarder::ReleaseAnswers(std::optional<int> origin) {
  const bool for_all = !origin || matcher_.credits().has_room();
  auto next = withheld_by_origin_.lower_bound(for_all ? 0 : *origin);
  const auto end = for_all ? withheld_by_origin_.end()
                           : withheld_by_origin_.upper_bound(*origin);
  while (next != end) {
    next->second.remove_if([&](const Hop& hop) {
      if (IsOverBudget(hop) && hop.group->revocation().ok()) return false;
      AnswerParent(hop);
      return true;
    });
    next = next->second.empty() ? withheld_by_origin_.erase(next)
                                : std::next(next);
  }
}

void TreeForwarder::StopWithholdingFrom(int origin, const GroupRecord& group) {
  const auto exempt = [&](std::list<Hop>& hops) {
    for (Hop& hop : hops) {
      if (hop.origin == origin && hop.group.get() == &group) hop.origin = -1;
    }
  };
  exempt(hops_);
  if (const auto withheld = withheld_by_origin_.find(origin);
      withheld != withheld_by_origin_.end())
    exempt(withheld->second);
  ReleaseAnswers(origin);
}

void TreeForwarder::StopWithholding() {
  withholds_ = false;
  ReleaseAnswers(std::nullopt);
}

}  // namespace pcomm::internal
