#include "pcomm/multicast/fanout.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/region.h"
#include "pcomm/core/sender.h"
#include "pcomm/core/states.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

void CopySlot(const std::byte* from, std::byte* to, const RingLayout& layout,
              size_t count) {
  constexpr size_t kStart = RingLayout::HeaderOffset(1);
  std::memcpy(to + kStart, from + kStart,
              layout.payload - kStart + count * layout.element_size);
}

absl::StatusOr<std::unique_ptr<Fanout>> Fanout::Open(
    GroupState& group, const Plan& plan, Handle<WaitSetState>& credits) {
  PCOMM_ASSIGN_OR_RETURN(const RingLayout layout,
                         LayoutOf(plan.type, plan.options));
  auto fanout = absl::WrapUnique(new Fanout(layout));
  PCOMM_ASSIGN_OR_RETURN(
      fanout->shared_slots_,
      AllocateRegion(&group, layout.size(), 1, RegionReach::kThisHost));

  // A reader's channel has the multicast's type, so that the types are
  // compared.
  const size_t elements_per_ref =
      RoundUp(sizeof(SlotRef), layout.element_size) / layout.element_size;
  for (const bool on_host : {false, true}) {
    const ChannelOptions options = {
        on_host ? elements_per_ref : layout.capacity, plan.options.depth};
    const SenderExtras extras = {
        plan.coding, on_host ? fanout->shared_slots_.get() : nullptr,
        plan.relays};
    for (const int member : on_host ? plan.readers : plan.children) {
      PCOMM_ASSIGN_OR_RETURN(Handle<SenderState> sender,
                             OpenSender(&group, Rank(member), plan.name,
                                        plan.type, options, extras));
      PCOMM_RETURN_IF_ERROR(AddMember(credits, WaitTargetOf(sender.get()), 0));
      fanout->outlets_.push_back({RawSender(std::move(sender)), on_host});
      fanout->outlets_.back().targets.resize(layout.depth);
    }
  }
  return fanout;
}

std::byte* Fanout::SharedSlot(uint32_t index) const {
  return BytesOf(shared_slots_.get()).data() + layout_.SlotOffset(index);
}

absl::Status Fanout::Collect(Outlet& outlet) {
  while (true) {
    RawLoan loan;
    PCOMM_RETURN_IF_ERROR(outlet.sender.Reserve(kDoNotWait, loan));
    if (loan.empty()) return absl::OkStatus();
    if (const auto target = std::exchange(outlet.targets[loan.index()], {})) {
      PCOMM_ASSERT(readers_[*target] > 0);
      --readers_[*target];
    }
    outlet.loans.push_back(std::move(loan));
  }
}

absl::StatusOr<std::byte*> Fanout::TryReserve() {
  bool has_room = true;
  for (Outlet& outlet : outlets_) {
    if (failure_.ok()) failure_ = Collect(outlet);
    has_room &= !outlet.loans.empty();
  }
  PCOMM_RETURN_IF_ERROR(failure_);
  for (uint32_t tries = 0; has_room && tries < layout_.depth; ++tries) {
    if (readers_[next_] <= 0) return SharedSlot(next_);
    next_ = layout_.After(next_);
  }
  return nullptr;
}

absl::Status Fanout::Send(size_t count) {
  const uint32_t index = std::exchange(next_, layout_.After(next_));
  const size_t offset = layout_.SlotOffset(index);
  const SlotRef ref = {offset, offset + layout_.payload, count};
  // All get the message, also if one has failed.
  for (Outlet& outlet : outlets_) {
    RawLoan loan = std::move(outlet.loans.front());
    outlet.loans.pop_front();
    if (outlet.on_host) {
      ++readers_[index];
      outlet.targets[loan.index()] = index;
      std::memcpy(loan.payload(), &ref, sizeof ref);
    } else {
      CopySlot(SharedSlot(index), loan.slot(), layout_, count);
    }
    failure_.Update(loan.Send(outlet.on_host ? loan.capacity() : count));
  }
  return failure_;
}

absl::Status Fanout::Flush(const Deadline& deadline) const {
  for (const Outlet& outlet : outlets_) {
    PCOMM_RETURN_IF_ERROR(internal::Flush(outlet.sender.get(), deadline));
  }
  return absl::OkStatus();
}

absl::Status Fanout::Close() {
  absl::Status status;
  for (Outlet& outlet : std::exchange(outlets_, {})) {
    outlet.loans.clear();
    status.Update(outlet.sender.Close());
  }
  return status;
}

}  // namespace pcomm::internal
