// This file has the gathers and scatters of planner.h.

#include <algorithm>
#include <bit>

#include "pcomm/collective/planner.h"

namespace pcomm::collective_internal {
namespace {

// Below this size, a message for each rank would spend its time waiting.
constexpr size_t kBlockWorthARound = 2 << 10;

// Describes a rank's place in a binomial tree, whose ranks count from its root.
// The subtree under a place is the run of places that starts there.
class BinomialPlace {
 public:
  BinomialPlace(int rank, int root, int size)
      : root_(root), size_(size), place_((rank + size - root) % size) {}

  bool is_root() const { return place_ == 0; }
  int subtree() const { return std::min(reach(), size_ - place_); }
  int parent() const { return RankAt(-reach()); }

  // The children lie at the powers of two below the size of the subtree.
  int RankAt(int distance) const { return (root_ + place_ + distance) % size_; }
  int SubtreeAt(int distance) const {
    return std::min(distance, subtree() - distance);
  }

 private:
  int reach() const { return is_root() ? size_ : place_ & -place_; }

  int root_;
  int size_;
  int place_;
};

}  // namespace

// Each rank puts its block into an array of zeros, and all reduce those arrays.
void Planner::Merge(Slice in, Slice all, size_t offset) {
  const size_t end = offset + in.size;
  Copy(in, all.Part(offset, in.size));
  AddLocal(StepKind::kZero, {}, all.Part(0, offset));
  AddLocal(StepKind::kZero, {}, all.Part(end, all.size - end));
  AllReduce(all, all);
}

// Of uneven blocks, only the root knows the sizes.
bool Planner::TakesATree(const Blocks& blocks, size_t block_size) const {
  constexpr int kFewestRanksForATree = 5;
  return blocks.even() && block_size <= kBlockWorthARound &&
         size_ >= kFewestRanksForATree;
}

void Planner::Gather(Slice in, Slice out, const Blocks& blocks, int root) {
  if (blocks.even() && in.size * size_ <= kSmallTransfer) {
    return Merge(in, rank_ == root ? out : Scratch(in.size * size_),
                 rank_ * in.size);
  }
  CheckArguments();
  if (TakesATree(blocks, in.size)) return GatherInTree(in, out, root);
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

void Planner::GatherInTree(Slice in, Slice out, int root) {
  const BinomialPlace place(rank_, root, size_);
  const size_t block = in.size;
  const Slice subtree =
      place.subtree() == 1 ? in : Scratch(place.subtree() * block);
  Copy(in, subtree.Part(0, block));
  for (int distance = 1; distance < place.subtree(); distance *= 2) {
    Receive(place.RankAt(distance),
            subtree.Part(distance * block, place.SubtreeAt(distance) * block));
  }
  EndRound();
  if (!place.is_root()) return Send(place.parent(), subtree);
  const size_t before = root * block;
  Copy(subtree.Part(0, out.size - before), out.Part(before, out.size - before));
  Copy(subtree.Part(out.size - before, before), out.Part(0, before));
}

void Planner::Scatter(Slice in, const Blocks& blocks, Slice out, int root) {
  if (blocks.even() && out.size * size_ <= kSmallTransfer) {
    const Slice all = Scratch(out.size * size_);
    if (rank_ == root) Copy(in, all);
    Broadcast(all, root);
    return Copy(blocks.Of(all, rank_), out);
  }
  CheckArguments();
  if (TakesATree(blocks, out.size)) return ScatterInTree(in, out, root);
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

void Planner::ScatterInTree(Slice in, Slice out, int root) {
  const BinomialPlace place(rank_, root, size_);
  const size_t block = out.size;
  const Slice subtree =
      place.subtree() == 1 ? out : Scratch(place.subtree() * block);
  if (place.is_root()) {
    const size_t before = root * block;
    Copy(in.Part(before, in.size - before), subtree.Part(0, in.size - before));
    Copy(in.Part(0, before), subtree.Part(in.size - before, before));
  } else {
    Receive(place.parent(), subtree);
  }
  EndRound();
  for (auto distance =
           static_cast<int>(std::bit_floor<unsigned>(place.subtree() - 1));
       distance > 0; distance /= 2) {
    Send(place.RankAt(distance),
         subtree.Part(distance * block, place.SubtreeAt(distance) * block));
  }
  Copy(subtree.Part(0, block), out);
}

void Planner::AllGather(Slice in, Slice out, const Blocks& blocks) {
  size_t total = blocks.even() ? out.size : 0;
  for (int peer = 0; !blocks.even() && peer < size_; ++peer)
    total += blocks.Of(out, peer).size;
  if (total <= kLargestMergedInputs || (size_ > 2 && total <= kSmallTransfer) ||
      (topology_.spans_hosts() && total <= size_ * kBlockWorthARound)) {
    return AllGatherByMerging(in, out, blocks, total);
  }
  AlignInput(in, blocks.Of(out, rank_));
  CheckArguments();
  AllGatherInRings(in, out, blocks);
}

// The ranks merge the blocks without gaps, as each may have other
// displacements.
void Planner::AllGatherByMerging(Slice in, Slice out, const Blocks& blocks,
                                 size_t total) {
  if (blocks.even()) return Merge(in, out, rank_ * in.size);
  const Slice all = Scratch(total);
  size_t offset = 0;
  for (int peer = 0; peer < rank_; ++peer) offset += blocks.Of(out, peer).size;
  Merge(in, all, offset);
  offset = 0;
  for (int peer = 0; peer < size_; ++peer) {
    const Slice block = blocks.Of(out, peer);
    Copy(all.Part(offset, block.size), block);
    offset += block.size;
  }
}

// A block goes round the ranks that have its owner's local rank, and each posts
// it for its host. With uneven hosts, it goes round all ranks.
void Planner::AllGatherInRings(Slice in, Slice out, const Blocks& blocks) {
  const int width = topology_.has_even_hosts() ? topology_.local_size() : 1;
  const int own = topology_.local_rank() % width;
  for (int behind = 0; behind < size_; behind += width) {
    const auto block_of = [&](int distance) {
      return blocks.Of(out, topology_.InRing(distance - behind));
    };
    const Slice passing = behind == 0 ? in : block_of(0);
    const bool goes_on = behind + width < size_;
    if (goes_on) Send(topology_.InRing(width), passing);
    if (width > 1) SendToHost(passing);
    // The copy follows each chunk while that is in the cache.
    if (behind == 0)
      AddStep(StepKind::kCopy, in, block_of(0), in.size, ChunkSizeOf(in.size));
    for (int step = 1; step < width; ++step) {
      const int distance = (own + step) % width - own;
      Receive(topology_.InRing(distance), block_of(distance), /*lags=*/true);
    }
    if (goes_on)
      Receive(topology_.InRing(-width), block_of(-width), /*lags=*/true);
    EndRound();
  }
}

}  // namespace pcomm::collective_internal
