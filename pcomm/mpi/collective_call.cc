#include "pcomm/mpi/collective_call.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/call.h"
#include "pcomm/collective/scoped.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {
namespace {

using collective_internal::ByteSpan;

// An image is an operand as the core takes it: one array, and where the blocks
// lie in it.
class Image {
 public:
  // Makes it the operand's own memory, and returns whether that is possible.
  bool Borrow(const Operand& operand, size_t unit) {
    array_ = operand.whole;
    if (operand.blocks.empty()) return array_.layout == nullptr;
    uintptr_t first = UINTPTR_MAX;
    uintptr_t end = 0;
    for (const Data& block : operand.blocks) {
      if (block.layout != nullptr) return false;
      if (block.size == 0) continue;
      first = std::min(first, std::bit_cast<uintptr_t>(block.address));
      end = std::max(end, std::bit_cast<uintptr_t>(block.address) + block.size);
    }
    if (end > 0) array_ = {std::bit_cast<std::byte*>(first), end - first};
    for (const Data& block : operand.blocks) {
      counts_.push_back(block.size / unit);
      displacements_.push_back(
          block.size == 0
              ? 0
              : (std::bit_cast<uintptr_t>(block.address) - first) / unit);
    }
    return true;
  }

  // Makes it memory of its own, in which the blocks follow each other.
  absl::Status Allocate(const Operand& operand, size_t unit) {
    *this = {};
    size_t size = operand.whole.size;
    for (const Data& block : operand.blocks) {
      counts_.push_back(block.size / unit);
      size += block.size;
    }
    copied_ = &operand;
    PCOMM_ASSIGN_OR_RETURN(array_, Data::Allocate(size));
    return absl::OkStatus();
  }

  // Both do nothing for borrowed memory.
  void Load() const {
    ForEachPiece(
        [](const Data& piece, std::byte* packed) { piece.PackInto(packed); });
  }
  void Store() const {
    ForEachPiece(
        [](const Data& piece, std::byte* packed) { piece.UnpackFrom(packed); });
  }

  ByteSpan bytes() const { return {array_.address, array_.size}; }
  collective_internal::BlockLayout blocks() const {
    return {counts_, displacements_};
  }

 private:
  template <typename Function>
  void ForEachPiece(Function function) const {
    if (copied_ == nullptr) return;
    std::byte* packed = array_.address;
    function(copied_->whole, packed);
    for (const Data& block : copied_->blocks)
      function(block, std::exchange(packed, packed + block.size));
  }

  Data array_;
  std::vector<size_t> counts_;
  std::vector<size_t> displacements_;
  const Operand* copied_ = nullptr;
};

// The ranks' arguments still travel with their messages, but no rank waits for
// the others' check.
collective_internal::CollectiveCall ForCore(const CollectiveCall& call,
                                            ByteSpan in, ByteSpan out) {
  if (call.collective == Collective::kBroadcast)
    in = out = in.empty() ? out : in;
  return {.collective = call.collective,
          .type = call.reduction.element(),
          .buffers = {in, out},
          .root = call.root,
          .reducer = call.reduction.reducer(),
          .check = collective_internal::ArgumentCheck::kSkip};
}

// Holds the images of one run. The call must outlive it.
class Images {
 public:
  absl::StatusOr<collective_internal::CollectiveCall> Load(
      const CollectiveCall& call) {
    const size_t unit = call.reduction.element().size();
    if (!out_.Borrow(call.out, unit))
      PCOMM_RETURN_IF_ERROR(out_.Allocate(call.out, unit));
    // The core would copy an input that overlaps the output, with all that lies
    // between its blocks.
    if (!in_.Borrow(call.in, unit) ||
        (!call.in.blocks.empty() &&
         collective_internal::Overlap(in_.bytes(), out_.bytes()))) {
      PCOMM_RETURN_IF_ERROR(in_.Allocate(call.in, unit));
    }
    in_.Load();
    collective_internal::CollectiveCall loaded =
        ForCore(call, in_.bytes(), out_.bytes());
    loaded.in_blocks = in_.blocks();
    loaded.out_blocks = out_.blocks();
    return loaded;
  }

  void Store() const { out_.Store(); }

 private:
  Image in_;
  Image out_;
};

class StartedCollective final : public Request {
 public:
  StartedCollective(Comm& comm, CollectiveCall call)
      : Request(Ref(comm)), call_(std::move(call)) {}
  ~StartedCollective() override {
    if (work_ != nullptr) work_->Release();
  }

  absl::Status Begin(GroupState* group) {
    PCOMM_ASSIGN_OR_RETURN(const auto call, images_.Load(call_));
    PCOMM_ASSIGN_OR_RETURN(work_,
                           Unlocked([&] { return StartWork(group, call); }));
    return absl::OkStatus();
  }

  internal::WaitTarget wait_target() override { return work_->wait_target(); }
  absl::Status Cancel() override {
    return Error(MPI_ERR_REQUEST, "a collective cannot be cancelled");
  }

 private:
  bool Advance(const Deadline& deadline) override {
    // Another thread may be in a later collective, so this one is left to the
    // core until it has ended.
    if (const Process& process = ThisProcess(); process.has_threads) {
      const internal::WaitTarget target = wait_target();
      if (!AwaitAny(*process.job, {&target, 1}, kDoNotWait).value_or(true))
        return false;
    }
    const absl::StatusOr<bool> has_ended = work_->Await(deadline);
    if (!has_ended.value_or(true)) return false;
    std::exchange(work_, nullptr)->Release();
    outcome_.error = has_ended.status();
    if (has_ended.ok()) images_.Store();
    return true;
  }

  const CollectiveCall call_;
  Images images_;
  internal::ScopedWork* work_ = nullptr;
};

absl::StatusOr<Ref<Request>> StartIn(GroupState& group, Comm& comm,
                                     const CollectiveCall& call) {
  const auto started = Make<StartedCollective>(comm, call);
  PCOMM_RETURN_IF_ERROR(started->Begin(&group));
  return Ref<Request>(*started);
}

absl::Status Perform(Comm& comm,
                     const collective_internal::CollectiveCall& call) {
  return Unlocked([&] {
    return collective_internal::Perform(comm.core.get(), call, DefaultWait());
  });
}

[[gnu::noinline]] absl::Status RunOnImages(Comm& comm,
                                           const CollectiveCall& call,
                                           Form form) {
  if (form.blocks()) {
    Images images;
    PCOMM_ASSIGN_OR_RETURN(const auto loaded, images.Load(call));
    PCOMM_RETURN_IF_ERROR(Perform(comm, loaded));
    images.Store();
    return absl::OkStatus();
  }
  // Ranks may start persistent collectives in different orders, so each has a
  // group of its own.
  internal::Handle<GroupState> own_group;
  if (form.is_persistent) {
    PCOMM_ASSIGN_OR_RETURN(own_group,
                           NewTwin(comm.core.get(), "persistent collective"));
  }
  return Launch(comm, form, [&comm, call, own_group = std::move(own_group)] {
    return StartIn(own_group == nullptr ? *comm.core : *own_group, comm, call);
  });
}

template <typename T>
absl::Status RunOnLists(Comm& comm, Collective collective, std::vector<T>& in,
                        std::vector<T>& out, int root = 0) {
  CollectiveCall call(collective, root);
  call.in.whole = Data::Of(in);
  call.out.whole = Data::Of(out);
  return Run(comm, call, Form::Blocking());
}

}  // namespace

absl::Status Run(Comm& comm, const CollectiveCall& call, Form form) {
  const auto is_plain = [](const Operand& operand) {
    return operand.whole.layout == nullptr && operand.blocks.empty();
  };
  if (!form.blocks() || !is_plain(call.in) || !is_plain(call.out))
    return RunOnImages(comm, call, form);
  const Data& in = call.in.whole;
  const Data& out = call.out.whole;
  return Perform(comm,
                 ForCore(call, {in.address, in.size}, {out.address, out.size}));
}

absl::StatusOr<Ref<Request>> StartCollective(Comm& comm,
                                             const CollectiveCall& call) {
  return StartIn(*comm.core, comm, call);
}

absl::Status Barrier(Comm& comm, Form form) {
  return Run(comm, CollectiveCall(Collective::kBarrier), form);
}

absl::StatusOr<std::vector<int>> GatherFromAll(Comm& comm,
                                               std::vector<int> values) {
  std::vector<int> all(values.size() * SizeOf(comm.core.get()));
  PCOMM_RETURN_IF_ERROR(RunOnLists(comm, Collective::kAllGather, values, all));
  return all;
}

absl::Status BroadcastList(Comm& comm, int root, std::vector<int>& list) {
  std::vector<size_t> size = {list.size()};
  PCOMM_RETURN_IF_ERROR(
      RunOnLists(comm, Collective::kBroadcast, size, size, root));
  list.resize(size[0]);
  return RunOnLists(comm, Collective::kBroadcast, list, list, root);
}

absl::StatusOr<std::vector<int>> TradeLists(
    Comm& comm, std::vector<std::vector<int>> lists) {
  CollectiveCall trade(Collective::kAllToAllUneven);
  std::vector<size_t> sizes;
  sizes.reserve(lists.size());
  for (std::vector<int>& list : lists)
    sizes.push_back(trade.in.blocks.emplace_back(Data::Of(list)).size);
  PCOMM_RETURN_IF_ERROR(RunOnLists(comm, Collective::kAllToAll, sizes, sizes));
  std::vector<int> all(std::accumulate(sizes.begin(), sizes.end(), size_t{0}) /
                       sizeof(int));
  size_t offset = 0;
  for (const size_t size : sizes)
    trade.out.blocks.push_back(
        Data::Of(all).Part(std::exchange(offset, offset + size), size));
  PCOMM_RETURN_IF_ERROR(Run(comm, trade, Form::Blocking()));
  return all;
}

}  // namespace pcomm::mpi_internal
