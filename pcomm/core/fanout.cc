#include "pcomm/core/fanout.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/memory/memory.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/ring/stand_in.h"

namespace pcomm::internal {
namespace {

std::byte* PayloadIn(const WriterPort& port, uint32_t slot) {
  return port.writer().slot(slot) + port.writer().layout().payload;
}

}  // namespace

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
  Engine& engine = *group.engine;
  {
    const Call call(engine);
    PCOMM_RETURN_IF_ERROR(engine.status());
    Carrier& shared = engine.peers().CarrierTo(engine.rank());
    PCOMM_ASSIGN_OR_RETURN(
        std::shared_ptr<Storage> storage,
        Storage::Allocate(shared, engine.budget(), layout.size()));
    fanout->shared_slots_.reset(new RegionState{
        group.engine, {std::move(storage), 0, layout.size()}, Origin::kPool});
  }
  const size_t slip_count =
      RoundUp(sizeof(SlotRef), layout.element_size) / layout.element_size;
  for (const bool on_host : {false, true}) {
    const RingExtras extras = {
        on_host ? &fanout->shared_slots_->part.storage->block() : nullptr,
        plan.relays};
    for (const int group_rank : on_host ? plan.readers : plan.children) {
      PCOMM_ASSIGN_OR_RETURN(Handle<SendChannel> channel,
                             OpenSender(group, group_rank, plan.name, plan.type,
                                        {on_host ? slip_count : layout.capacity,
                                         plan.options.depth},
                                        plan.coding, extras));
      PCOMM_RETURN_IF_ERROR(AddMember(credits, AsMember(channel.get()), 0));
      fanout->outlets_.push_back({std::move(channel), on_host});
      fanout->outlets_.back().targets.resize(layout.depth);
    }
  }
  return fanout;
}

Fanout::~Fanout() { ReturnLoans(); }

void Fanout::ReturnLoans() {
  for (Outlet& outlet : outlets_) {
    for (const uint32_t slot : std::exchange(outlet.loans, {})) {
      ReturnLoan(*PortOf(outlet.channel.get()), slot);
    }
  }
}

std::byte* Fanout::Slot(uint32_t index) const {
  return shared_slots_->part.bytes().data + layout_.SlotOffset(index);
}

absl::Status Fanout::Collect(Outlet& outlet) {
  while (true) {
    uint32_t slot = kStandInSlot;
    PCOMM_RETURN_IF_ERROR(Reserve(outlet.channel.get(), nullptr, slot));
    if (slot == kStandInSlot) return absl::OkStatus();
    outlet.loans.push_back(slot);
    if (const auto target = std::exchange(outlet.targets[slot], std::nullopt))
      --readers_[*target];
  }
}

absl::StatusOr<std::byte*> Fanout::TryReserve() {
  bool room = true;
  for (Outlet& outlet : outlets_) {
    if (failure_.ok()) failure_ = Collect(outlet);
    room &= !outlet.loans.empty();
  }
  PCOMM_RETURN_IF_ERROR(failure_);
  for (uint32_t tries = 0; room && tries < layout_.depth; ++tries) {
    if (readers_[next_] <= 0) return Slot(next_);
    next_ = layout_.After(next_);
  }
  return nullptr;
}

absl::Status Fanout::Send(size_t count) {
  const uint32_t index = std::exchange(next_, layout_.After(next_));
  const size_t offset = layout_.SlotOffset(index);
  const SlotRef slot_ref = {offset, offset + layout_.payload, count};
  // All get the message, also if one has failed.
  for (Outlet& outlet : outlets_) {
    WriterPort& port = *PortOf(outlet.channel.get());
    const uint32_t slot = outlet.loans.front();
    outlet.loans.pop_front();
    if (outlet.on_host) {
      ++readers_[index];
      outlet.targets[slot] = index;
      std::memcpy(PayloadIn(port, slot), &slot_ref, sizeof slot_ref);
    } else {
      CopySlot(Slot(index), port.writer().slot(slot), layout_, count);
    }
    failure_.Update(SendLoan(
        port, slot, outlet.on_host ? port.writer().layout().capacity : count));
  }
  return failure_;
}

absl::Status Fanout::Flush(Countdown& wait) const {
  absl::Status status;
  for (const Outlet& outlet : outlets_) {
    if (status.ok())
      status = internal::Flush(outlet.channel.get(), wait.Rest());
  }
  return status;
}

absl::Status Fanout::Close() {
  ReturnLoans();
  absl::Status status;
  for (Outlet& outlet : std::exchange(outlets_, {})) {
    status.Update(internal::Close(std::move(outlet.channel)));
  }
  return status;
}

}  // namespace pcomm::internal
