#include "pcomm/engine/mail/courier.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "pcomm/base/wire.h"
#include "pcomm/engine/frames.h"
#include "pcomm/engine/tree.h"

namespace pcomm::internal {
namespace {

// In front of the message's bytes.
struct Waybill {
  int32_t origin = 0;  // Its place among the members.
  uint64_t context = 0;
  int64_t tag = 0;
  TypeNote type = {};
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

std::string TakeText(Receipt& receipt) {
  const std::unique_ptr<Letter> letter = std::move(receipt.letter);
  // Any object may be read as chars.
  return {reinterpret_cast<const char*>(letter->payload()), receipt.size};
}

// Empty if a rank is out of range.
std::vector<int> MembersOf(const Waybill& waybill, int job_size) {
  std::vector<int> ranks;
  WireReader reader(waybill.members);
  for (int rank = 0; reader.Read(rank); ranks.push_back(rank)) {
    if (rank < 0 || rank >= job_size) return {};
  }
  for (int rank = 0; waybill.members.empty() && rank < job_size; ++rank) {
    ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

const ElementType& Courier::ParcelType() {
  static const auto* const type = new ElementType({"a message to all", 1, 1});
  return *type;
}

Courier::Courier(int rank, std::span<const int> hosts, GroupTable& groups,
                 Sorter& sorter, std::function<Mailer*(int)> mailer_for)
    : hosts_(hosts),
      groups_(groups),
      sorter_(sorter),
      mailer_for_(std::move(mailer_for)),
      world_(Roster::OfJob(rank, static_cast<int>(hosts.size()))) {
  Expect(next_, {Address::kToAll, Address::kAnySource, Address::kAnyTag});
}

Courier::~Courier() {
  sorter_.Drop(next_);
  for (Errand& errand : errands_) {
    for (Receipt& answer : errand.answers) sorter_.Drop(answer);
    if (errand.waiter != nullptr) errand.waiter->End(absl::CancelledError());
  }
}

void Courier::OnSignal() {
  stirred_ = true;
  Signal();
}

void Courier::Expect(Receipt& receipt, const Address& address) {
  receipt.Restart();
  receipt.mode = Receipt::Mode::kLetter;
  receipt.address = address;
  receipt.type = &ParcelType();

  receipt.set_observer(this);
  sorter_.Post(receipt);
}

void Courier::Send(GroupRecord& group, uint64_t context, int64_t tag,
                   const ElementType& type, const Bytes& bytes,
                   Completion& waiter) {
  const Roster& members = group.members();
  Waybill waybill = {members.own_place(),
                     context,
                     tag,
                     {type.fingerprint, type.shape},
                     groups_.LineageOf(group)};
  for (int place = 0; !members.is_whole_job() && place < members.size();
       ++place) {
    WireWriter(waybill.members).Write(members.RankAt(place));
  }
  std::string parcel = ToWire(waybill);
  parcel.resize(parcel.size() + bytes.size);
  Cursor(bytes).Gather(
      std::as_writable_bytes(std::span(parcel)).last(bytes.size));
  Errand& errand = errands_.emplace_back();
  errand.waiter = &waiter;
  errand.group = GroupRef(group);
  groups_.HoldNotices(group);
  errand.status = PassOn(errand, std::move(parcel));
  OnSignal();
}

void Courier::Detach(const Completion& waiter) {
  for (Errand& errand : errands_) {
    if (errand.waiter == &waiter) errand.waiter = nullptr;
  }
}

bool Courier::Serve() {
  stirred_ = false;
  if (next_.ended()) Accept();
  errands_.remove_if([this](Errand& errand) {
    if (!std::ranges::all_of(errand.answers, &Receipt::ended)) return false;
    Answer(errand);
    return true;
  });
  return true;
}

void Courier::Accept() {
  const absl::Status status = next_.status();
  if (absl::IsFailedPrecondition(status)) return;  // This rank is leaving.
  Errand& errand = errands_.emplace_back();
  errand.parent = next_.matched.source;
  errand.ticket = next_.matched.tag;
  errand.status = status.ok() ? PassOn(errand, TakeText(next_)) : status;
  if (!status.ok()) sorter_.Discard(next_.matched);
  Expect(next_, next_.address);
}

absl::Status Courier::PassOn(Errand& errand, std::string parcel) {
  WireReader reader(parcel);
  Waybill waybill;
  std::vector<int> ranks;
  if (reader.Read(waybill)) ranks = MembersOf(waybill, world_.size());
  const auto self = std::ranges::find(ranks, world_.own_place());
  if (self == ranks.end() || waybill.origin < 0 ||
      std::cmp_greater_equal(waybill.origin, ranks.size())) {
    return absl::DataLossError("a message to a group is malformed");
  }
  if (errand.parent >= 0) {
    const GroupRef group = groups_.Resolve(waybill.group);
    sorter_.On(errand.parent, waybill.type);
    sorter_.File({waybill.context, ranks[waybill.origin], waybill.tag},
                 waybill.type.fingerprint,
                 std::as_bytes(std::span(reader.rest())));
  }
  std::vector<int> hosts(ranks.size());
  std::ranges::transform(ranks, hosts.begin(),
                         [&](int rank) { return hosts_[rank]; });
  Branch branch =
      BranchOf(hosts, waybill.origin, static_cast<int>(self - ranks.begin()));
  branch.children.insert(branch.children.end(), branch.neighbours.begin(),
                         branch.neighbours.end());
  const Part part = PartOver(std::move(parcel));
  const int64_t ticket = ++last_ticket_;
  for (const int child : branch.children) {
    Dispatch(ranks[child], Address::kToAll, ticket, part);
    Expect(errand.answers.emplace_back(),
           {Address::kFromAll, ranks[child], ticket});
  }
  return absl::OkStatus();
}

void Courier::Answer(Errand& errand) {
  for (Receipt& answer : errand.answers) {
    errand.status.Update(answer.status());
    if (!answer.status().ok() || answer.size == 0) continue;
    errand.status.Update(FromWire<StatusOnWire>(TakeText(answer))
                             .value_or(StatusOnWire())
                             .ToError());
  }
  if (errand.waiter != nullptr) errand.waiter->End(errand.status);
  if (errand.parent < 0) return groups_.ReleaseNotices(*errand.group);
  Dispatch(
      errand.parent, Address::kFromAll, errand.ticket,
      PartOver(errand.status.ok() ? ""
                                  : ToWire(StatusOnWire::Of(errand.status))));
}

void Courier::Dispatch(int peer, uint64_t context, int64_t tag,
                       const Part& part) {
  if (Mailer* const mailer = mailer_for_(peer)) {
    mailer->Start({.context = context,
                   .tag = tag,
                   .type = &ParcelType(),
                   .bytes = part.bytes(),
                   .part = part});
  }
}

}  // namespace pcomm::internal
