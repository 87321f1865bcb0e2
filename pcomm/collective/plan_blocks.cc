// This file has the algorithms of planner.h that move a block for each rank.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"

namespace pcomm::collective_internal {
namespace {

// A block this small costs less to carry past every rank than a message of its
// own costs the root.
constexpr size_t kTinyBlock = 64;
// Below this size a ring would spend its time waiting, once for each rank.
constexpr size_t kBlockWorthARound = 2 << 10;

}  // namespace

Reducer XorReducer() {
  return {.combine = [](const void* /*function*/, const std::byte* left,
                        const std::byte* right, ByteSpan out) {
    for (size_t at = 0; at < out.size(); ++at) out[at] = left[at] ^ right[at];
  }};
}

Blocks Planner::UnevenBlocks(BufferId buffer, std::span<const size_t> counts,
                             size_t element_size) {
  std::vector<size_t>& offsets =
      buffer == BufferId::kInput ? input_offsets_ : output_offsets_;
  offsets.assign(1, 0);
  for (const size_t count : counts) {
    offsets.push_back(offsets.back() + count * element_size);
  }
  return Blocks(offsets);
}

bool Planner::IsTiny(size_t size_of_all) const {
  return size_of_all <= std::max(kSmallTransfer, size_ * kTinyBlock);
}

// Each rank puts its block into an array of zeros, and all reduce those arrays.
void Planner::MergeBlocks(Slice in, Slice out, const Blocks& blocks) {
  const Slice own = blocks.Of(out, rank_);
  const size_t before = own.offset - out.offset;
  const size_t end = before + own.size;
  Copy(in, own);
  AddLocal(StepKind::kZero, {}, out.Part(0, before));
  AddLocal(StepKind::kZero, {}, out.Part(end, out.size - end));
  AllReduce(out, out);
}

void Planner::Gather(Slice in, Slice out, const Blocks& blocks, int root) {
  if (blocks.even() && IsTiny(in.size * size_)) {
    return MergeBlocks(in, rank_ == root ? out : Scratch(in.size * size_),
                       blocks);
  }
  CheckArguments();
  if (rank_ != root) {
    if (!in.empty()) Send(root, in);
    return;
  }
  Copy(in, blocks.Of(out, root));
  for (int peer = 0; peer < size_; ++peer) {
    const Slice block = blocks.Of(out, peer);
    if (peer != root && !block.empty()) Receive(peer, block);
  }
}

void Planner::AllGather(Slice in, Slice out, const Blocks& blocks) {
  if (out.size <= size_ * kBlockWorthARound) {
    return MergeBlocks(in, out, blocks);
  }
  Copy(in, blocks.Of(out, rank_));
  CheckArguments();
  for (int step = 0; step + 1 < size_; ++step) {
    Send(topology_.InRing(1), blocks.Of(out, topology_.InRing(-step)));
    Receive(topology_.InRing(-1), blocks.Of(out, topology_.InRing(-step - 1)),
            /*lags=*/true);
    EndRound();
  }
}

void Planner::Scatter(Slice in, const Blocks& blocks, Slice out, int root) {
  if (blocks.even() && IsTiny(out.size * size_)) {
    const Slice all = Scratch(out.size * size_);
    if (rank_ == root) Copy(in, all);
    Broadcast(all, root);
    return Copy(blocks.Of(all, rank_), out);
  }
  CheckArguments();
  if (rank_ != root) {
    if (!out.empty()) Receive(root, out);
    return;
  }
  for (int peer = 0; peer < size_; ++peer) {
    const Slice block = blocks.Of(in, peer);
    if (peer != root && !block.empty()) Send(peer, block);
  }
  // The output may lie on a block that has yet to be sent.
  EndRound();
  Copy(blocks.Of(in, root), out);
}

void Planner::AllToAll(Slice in, const Blocks& in_blocks, Slice out,
                       const Blocks& out_blocks) {
  if (in_blocks.even()) {
    // Each chunk has left before the one that replaces it is taken.
    AlignInput(in, out);
  } else {
    SetInputAside(in);
  }
  CheckArguments();
  // Ranks begin with different peers, so that none is rushed by all.
  for (int distance = 1; distance < size_; ++distance) {
    const int peer = (rank_ + distance) % size_;
    const Slice block = in_blocks.Of(in, peer);
    if (!block.empty()) Send(peer, block);
  }
  Copy(in_blocks.Of(in, rank_), out_blocks.Of(out, rank_));
  for (int distance = 1; distance < size_; ++distance) {
    const int peer = (rank_ + size_ - distance) % size_;
    const Slice block = out_blocks.Of(out, peer);
    if (!block.empty()) Receive(peer, block, /*lags=*/true);
  }
}

}  // namespace pcomm::collective_internal
