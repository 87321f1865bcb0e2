// The algorithms of planner.h that move a block for each rank.

#include <algorithm>
#include <cstdint>
#include <functional>

#include "pcomm/base/status_macros.h"
#include "pcomm/collective/planner.h"

namespace pcomm::collective_internal {
namespace {

// A block this small costs less to carry past every rank than a message of its
// own costs the root.
constexpr size_t kTinyBlock = 64;
// Below this size a ring would spend its time waiting, once for each rank.
constexpr size_t kBlockWorthARound = 2 << 10;

}  // namespace

Blocks::Blocks(std::span<const size_t> counts, size_t element_size) {
  offsets_.reserve(counts.size() + 1);
  offsets_.push_back(0);
  for (const size_t count : counts) {
    offsets_.push_back(offsets_.back() + count * element_size);
  }
}

Reducer Overlay() {
  static constexpr std::bit_or<uint8_t> kEither;
  Reducer reducer = Reducer::Of<uint8_t>(kEither);
  reducer.name = Reduction::kNone;
  return reducer;
}

bool Planner::IsTiny(size_t size_of_all) const {
  return size_of_all <= std::max(kSmallTransfer, size_ * kTinyBlock);
}

void Planner::MergeBlocks(ConstBytes in, Bytes out, const Blocks& blocks) {
  const Bytes own = blocks.Of(out, rank_);
  Move(in, own);
  std::fill(out.data(), own.data(), std::byte{0});
  std::fill(own.data() + own.size(), out.data() + out.size(), std::byte{0});
  AllReduce(out, out);
}

absl::Status Planner::Gather(ConstBytes in, Bytes out, const Blocks& blocks,
                             int root) {
  if (blocks.even() && IsTiny(in.size() * size_)) {
    if (rank_ != root) {
      PCOMM_ASSIGN_OR_RETURN(out, scratch_.Provide(in.size() * size_));
    }
    MergeBlocks(in, out, blocks);
    return absl::OkStatus();
  }
  Barrier();
  if (rank_ != root) {
    if (!in.empty()) Send(root, in);
    return absl::OkStatus();
  }
  Move(in, blocks.Of(out, root));
  for (int peer = 0; peer < size_; ++peer) {
    const Bytes block = blocks.Of(out, peer);
    if (peer != root && !block.empty()) Receive(peer, block);
  }
  return absl::OkStatus();
}

void Planner::AllGather(ConstBytes in, Bytes out, const Blocks& blocks) {
  if (out.size() <= size_ * kBlockWorthARound) {
    return MergeBlocks(in, out, blocks);
  }
  Move(in, blocks.Of(out, rank_));
  Barrier();
  for (int step = 0; step + 1 < size_; ++step) {
    Send(topology_.InRing(1), blocks.Of(out, topology_.InRing(-step)));
    Receive(topology_.InRing(-1), blocks.Of(out, topology_.InRing(-step - 1)),
            /*lags=*/true);
    schedule_.EndRound();
  }
}

absl::Status Planner::Scatter(ConstBytes in, const Blocks& blocks, Bytes out,
                              int root) {
  if (blocks.even() && IsTiny(out.size() * size_)) {
    PCOMM_ASSIGN_OR_RETURN(const Bytes all,
                           scratch_.Provide(out.size() * size_));
    if (rank_ == root) Move(in, all);
    Broadcast(all, root);
    Copy(blocks.Of(all, rank_), out);
    return absl::OkStatus();
  }
  Barrier();
  if (rank_ != root) {
    if (!out.empty()) Receive(root, out);
    return absl::OkStatus();
  }
  for (int peer = 0; peer < size_; ++peer) {
    const ConstBytes block = blocks.Of(in, peer);
    if (peer != root && !block.empty()) Send(peer, block);
  }
  schedule_.EndRound();
  Copy(blocks.Of(in, root), out);
  return absl::OkStatus();
}

absl::Status Planner::AllToAll(ConstBytes in, const Blocks& in_blocks,
                               Bytes out, const Blocks& out_blocks) {
  if (in_blocks.even()) {
    // Each chunk has left before the one that replaces it is taken.
    in = Align(in, out);
  } else if (Overlap(in, out)) {
    PCOMM_ASSIGN_OR_RETURN(const Bytes aside, scratch_.Provide(in.size()));
    Move(in, aside);
    in = aside;
  }
  Barrier();
  // Ranks begin with different peers, so that none is rushed by all.
  for (int distance = 1; distance < size_; ++distance) {
    const int peer = (rank_ + distance) % size_;
    const ConstBytes block = in_blocks.Of(in, peer);
    if (!block.empty()) Send(peer, block);
  }
  Copy(in_blocks.Of(in, rank_), out_blocks.Of(out, rank_));
  for (int distance = 1; distance < size_; ++distance) {
    const int peer = (rank_ + size_ - distance) % size_;
    const Bytes block = out_blocks.Of(out, peer);
    if (!block.empty()) Receive(peer, block, /*lags=*/true);
  }
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
