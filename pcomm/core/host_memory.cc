#include "pcomm/core/host_memory.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/core/states.h"
#include "pcomm/memory/pool.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// The owner has the block, and a viewer the mapping.
struct HostMemoryState : HandleState {
  std::shared_ptr<Block> block = nullptr;
  std::unique_ptr<RemoteMemory> mapping = nullptr;
  bool may_be_used = true;
};

void Drop(HostMemoryState* memory) {
  if (memory->block != nullptr && memory->may_be_used)
    memory->block->SetAside();
  DeleteLocked(memory);
}

absl::StatusOr<Handle<HostMemoryState>> AllocateHostMemory(
    GroupState& group, size_t size, std::span<const int> viewers,
    HostMemoryKey& key) {
  PCOMM_ENTER(call, &group);
  PCOMM_RETURN_IF_ERROR(call->status());
  if (size > kMaxRingBytes)
    return absl::ResourceExhaustedError("that is over the limit of 1 TiB");
  Carrier& carrier = call->peers().CarrierTo(group.runtime->rank());
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<Block> block, carrier.Allocate(size));
  if (!block->committed())
    PCOMM_RETURN_IF_ERROR(block->segment().CheckHeadroom(size));
  for (const int viewer : viewers) {
    PCOMM_ASSIGN_OR_RETURN(const int peer, group.JobRankOf(Rank(viewer)));
    if (peer == group.runtime->rank()) continue;
    PCOMM_RETURN_IF_ERROR(call->peers().StatusOf(peer));
    // A carrier that shares memory has one key for all peers.
    PCOMM_ASSIGN_OR_RETURN(
        const Registered registered,
        carrier.Register(peer, Slice::Of(block), /*token=*/0));
    key.size = static_cast<uint8_t>(
        registered.key.copy(key.bytes.data(), key.bytes.size()));
  }
  return Handle<HostMemoryState>(
      new HostMemoryState{{group.runtime}, std::move(block)});
}

absl::StatusOr<Handle<HostMemoryState>> MapHostMemory(
    GroupState& group, Rank owner, size_t size, const HostMemoryKey& key,
    const Deadline& deadline) {
  PCOMM_ENTER(call, &group);
  PCOMM_ASSIGN_OR_RETURN(const int peer, group.JobRankOf(owner));
  const std::string_view key_bytes(
      key.bytes.data(), std::min<size_t>(key.size, key.bytes.size()));
  absl::StatusOr<std::unique_ptr<RemoteMemory>> mapping;
  // The key names nothing until the memory's descriptor has come, which it may
  // have overtaken.
  const auto is_settled = [&] {
    if (mapping.ok()) return true;
    absl::Status hope = call->status();
    hope.Update(call->peers().StatusOf(peer));
    if (!hope.ok()) {
      mapping = std::move(hope);
      return true;
    }
    mapping = call->peers().CarrierTo(peer).Attach(peer, key_bytes, size);
    return !absl::IsDataLoss(mapping.status());
  };
  const auto describe = [&] {
    return WaitDescription{
        .what = absl::StrCat("for the shared memory of rank ", peer),
        .peers = {peer}};
  };
  PCOMM_RETURN_IF_ERROR(call->progress().Await(is_settled, describe, deadline));
  PCOMM_RETURN_IF_ERROR(mapping.status());
  return Handle<HostMemoryState>(
      new HostMemoryState{{group.runtime}, nullptr, *std::move(mapping)});
}

std::byte* AddressOf(const HostMemoryState& memory) {
  return memory.block != nullptr ? memory.block->data()
                                 : memory.mapping->mapped();
}

void NoteUnused(HostMemoryState& memory) { memory.may_be_used = false; }

}  // namespace pcomm::internal
