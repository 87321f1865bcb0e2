// This file has the all-to-all algorithms of planner.h.

#include <algorithm>

#include "pcomm/collective/planner.h"

namespace pcomm::collective_internal {
namespace {

// Up to these sizes it pays to carry a block through other ranks.
constexpr size_t kTinyBlockOnAHost = 64;
constexpr size_t kTinyBlockBetweenHosts = 512;
constexpr int kFewestRanksToRelay = 8;

}  // namespace

void Planner::AllToAll(Slice in, const Blocks& in_blocks, Slice out,
                       const Blocks& out_blocks) {
  if (!in_blocks.even()) {
    SetInputAside(in);
  } else if (in.size * size_ <= kLargestMergedInputs) {
    const Slice all = Scratch(in.size * size_);
    Merge(in, all, rank_ * in.size);
    for (int peer = 0; peer < size_; ++peer) {
      Copy(in_blocks.Of(all.Part(peer * in.size, in.size), rank_),
           out_blocks.Of(out, peer));
    }
    return;
  } else if (size_ >= kFewestRanksToRelay &&
             in.size <= size_ * (topology_.spans_hosts()
                                     ? kTinyBlockBetweenHosts
                                     : kTinyBlockOnAHost)) {
    return AllToAllInLogarithmicRounds(in, out);
  } else {
    // Each chunk has left before the one that replaces it is taken.
    AlignInput(in, out);
  }
  AllToAllDirectly(in, in_blocks, out, out_blocks);
}

// This is Bruck's algorithm. The block at index i has i ranks to go, and makes
// that way one set bit at a time.
void Planner::AllToAllInLogarithmicRounds(Slice in, Slice out) {
  CheckArguments();
  const size_t block = in.size / size_;
  const size_t before = rank_ * block;
  const Slice held = Scratch(in.size);
  Copy(in.Part(before, in.size - before), held.Part(0, in.size - before));
  Copy(in.Part(0, before), held.Part(in.size - before, before));
  const Slice packed = Scratch(size_ / 2 * block);
  for (int bit = 1; bit < size_; bit *= 2) {
    // Calls `copy` with each run of the blocks that move, and its packed place.
    const auto for_each_run = [&](auto copy) {
      size_t size = 0;
      for (int first = bit; first < size_; first += 2 * bit) {
        const Slice run =
            held.Part(first * block, std::min(bit, size_ - first) * block);
        copy(run, packed.Part(size, run.size));
        size += run.size;
      }
      return packed.Part(0, size);
    };
    const Slice message =
        for_each_run([&](Slice run, Slice place) { Copy(run, place); });
    Send((rank_ + bit) % size_, message);
    Receive((rank_ + size_ - bit) % size_, message, /*lags=*/true);
    EndRound();
    for_each_run([&](Slice run, Slice place) { Copy(place, run); });
  }
  for (int index = 0; index < size_; ++index) {
    Copy(held.Part(index * block, block),
         out.Part((rank_ + size_ - index) % size_ * block, block));
  }
}

// Ranks begin with different peers, so that none is rushed by all.
void Planner::AllToAllDirectly(Slice in, const Blocks& in_blocks, Slice out,
                               const Blocks& out_blocks) {
  CheckArguments();
  const int locals = topology_.local_size();
  const bool deals = in_blocks.even() && locals > 1;
  const auto local_at = [&](int distance) {
    return topology_.RankOfLocal((topology_.local_rank() + locals + distance) %
                                 locals);
  };
  const auto send_to = [&](int peer) {
    if (const Slice block = in_blocks.Of(in, peer); !block.empty())
      Send(peer, block);
  };
  const auto receive_from = [&](int peer) {
    if (const Slice block = out_blocks.Of(out, peer); !block.empty())
      Receive(peer, block, /*lags=*/true);
  };

  for (int distance = 1; distance < size_; ++distance) {
    if (const int peer = (rank_ + distance) % size_; topology_.IsRemote(peer))
      send_to(peer);
  }
  if (deals) {
    for (int local = 0; local < locals; ++local) {
      schedule_->parts_.push_back(
          in_blocks.Of(in, topology_.RankOfLocal(local)));
    }
    Deal();
  }
  Copy(in_blocks.Of(in, rank_), out_blocks.Of(out, rank_));
  for (int distance = 1; deals && distance < locals; ++distance) {
    const int peer = local_at(-distance);
    AddDealt(StepKind::kReceive, out_blocks.Of(out, peer)).from = peer;
  }
  for (int distance = 1; distance < size_; ++distance) {
    if (const int peer = (rank_ + size_ - distance) % size_;
        topology_.IsRemote(peer))
      receive_from(peer);
  }
  EndRound();

  // A rank does not know how long another's deal of uneven blocks would be.
  for (int distance = 1; !deals && distance < locals; ++distance) {
    send_to(local_at(distance));
    receive_from(local_at(-distance));
    EndRound();
  }
}

}  // namespace pcomm::collective_internal
