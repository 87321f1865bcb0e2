// This file has the algorithms of planner.h that reduce over all ranks.

#include <algorithm>
#include <array>

#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/one_way.h"
#include "pcomm/collective/planner.h"

namespace pcomm::collective_internal {
namespace {

// A round takes about as long as sending so many more bytes.
constexpr size_t kBytesWorthARound = 2 << 10;

// For a smaller share, looking at every local rank's board costs more than a
// tree.
constexpr size_t kSmallestShare = 128;

size_t CountRounds(std::span<const TorusRing> torus) {
  size_t rounds = 0;
  for (const TorusRing& ring : torus) rounds += 2 * (ring.size - size_t{1});
  return rounds;
}

}  // namespace

void Planner::Combine(int from, Operand message, Slice own, Slice into,
                      bool lags) {
  if (reducer_.name != Reduction::kOnWholeArrays || merges_ || into.empty()) {
    return AddReceive(from, message, own, into, lags);
  }
  const size_t padded = AlignedStorage::Padded(into.size);
  if (whole_arrays_.empty()) whole_arrays_ = Scratch(2 * padded);
  const Slice theirs = whole_arrays_.Part(0, into.size);
  const Slice result = whole_arrays_.Part(padded, into.size);
  Receive(from, theirs, lags);
  EndRound();
  const bool is_left = message == Operand::kLeft;
  AddStep(StepKind::kCombine, is_left ? theirs : own, result, into.size,
          into.size)
      .other = is_left ? own : theirs;
  Copy(result, into);
}

size_t Planner::SizeOfPartials(size_t size) const {
  return widens() ? size / element_size_ * reducer_.accumulator->size : size;
}

Slice Planner::PartialsOf(Slice in) {
  if (!widens()) return in;
  const Slice partials = Scratch(SizeOfPartials(in.size));
  if (!in.empty()) AddStep(StepKind::kWiden, in, partials, in.size, in.size);
  return partials;
}

void Planner::Finish(Slice partials, Slice out, int ranks) {
  if (reducer_.accumulator == nullptr || out.empty())
    return Copy(partials, out);
  AddStep(StepKind::kFinish, partials, out, out.size, out.size).ranks = ranks;
}

void Planner::AllReduce(Slice in, Slice out) {
  AlignInput(in, out);
  const bool is_small = SizeOfPartials(out.size) <= kSmallTransfer;
  if (!is_small || !reducer_.commutes()) CheckArguments();
  if (FoldsOnHosts(out.size)) return AllReduceByShares(in, out);
  if (!reducer_.commutes()) {
    const Slice result = ReduceInOrder(in);
    if (rank_ == 0) Copy(result, out);
    return Broadcast(out, /*root=*/0);
  }
  in = PartialsOf(in);
  const Slice partials = widens() ? in : out;
  if (is_small || size_ == 1 ||
      out.size < CountRounds(topology_.torus()) * kBytesWorthARound) {
    ReduceInCheck(in, partials);
    return Finish(partials, out, size_);
  }
  ReduceInTorus(topology_.torus(), in, partials, out);
}

// Two ranks do better to trade all of an array, unless that would widen it.
bool Planner::FoldsOnHosts(size_t size) const {
  if (SizeOfPartials(size) <= kSmallTransfer || !CanFold() ||
      (size_ == 2 && !widens() && reducer_.commutes())) {
    return false;
  }
  return size >= topology_.local_size() * kSmallestShare &&
         size >=
             CountRounds(topology_.torus_between_hosts()) * kBytesWorthARound;
}

Slice Planner::ShareOf(Slice all, int local_rank) const {
  const size_t element = reducer_.name == Reduction::kNone ? 1 : element_size_;
  const size_t shares = topology_.local_size();
  const size_t each = (all.size / element + shares - 1) / shares * element;
  const size_t start = std::min(all.size, local_rank * each);
  return all.Part(start, std::min(each, all.size - start));
}

void Planner::Fold(Slice into, int ranks) {
  Deal();
  Step& fold = AddDealt(StepKind::kFold, into);
  fold.other = schedule_->parts_[topology_.local_rank()];
  fold.ranks = ranks;
  EndRound();
}

void Planner::FoldShares(Slice in, Slice into, int ranks) {
  for (int local = 0; local < topology_.local_size(); ++local)
    schedule_->parts_.push_back(ShareOf(in, local));
  Fold(into, ranks);
}

// Each rank reduces one share over its host, completes it with the ranks that
// have that share on the other hosts, and posts it.
void Planner::AllReduceByShares(Slice in, Slice out) {
  const Slice own = ShareOf(out, topology_.local_rank());
  if (topology_.spans_hosts()) {
    const Slice partials = SpaceForPartials(own);
    FoldShares(in, partials, /*ranks=*/0);
    ReduceInTorus(topology_.torus_between_hosts(), partials, partials, own);
  } else {
    FoldShares(in, own, size_);
  }
  SendToHost(own);
  for (int distance = 1; distance < topology_.local_size(); ++distance) {
    const int local =
        (topology_.local_rank() + distance) % topology_.local_size();
    Receive(topology_.RankOfLocal(local), ShareOf(out, local), /*lags=*/true);
  }
  EndRound();
}

// Around the first ring each rank collects one share of the result, which the
// other dimensions complete, and which then goes round again. In all a rank
// sends less than twice the array.
void Planner::ReduceInTorus(std::span<const TorusRing> torus, Slice in,
                            Slice partials, Slice out) {
  if (torus.empty()) return Finish(partials, out, size_);
  const TorusRing& ring = torus.front();
  if (torus.size() == 1 && ring.size == 2 && !widens()) {
    // Trading everything once moves as much as trading halves twice.
    Send(ring.next, in);
    Combine(ring.next, ring.position == 1 ? Operand::kLeft : Operand::kRight,
            in, partials, /*lags=*/true);
    EndRound();
    return Finish(partials, out, size_);
  }
  const size_t count = partials.size / schedule_->grain_;
  const auto share = [&](Slice all, int behind) {
    const size_t element = count == 0 ? 0 : all.size / count;
    const size_t index = (ring.position + ring.size - behind) % ring.size;
    const size_t first = count * index / ring.size;
    return all.Part(first * element,
                    (count * (index + 1) / ring.size - first) * element);
  };
  for (int step = 0; step + 1 < ring.size; ++step) {
    Send(ring.next, share(step == 0 ? in : partials, step));
    Combine(ring.previous, Operand::kLeft, share(in, step + 1),
            share(partials, step + 1), /*lags=*/true);
    EndRound();
  }
  ReduceInTorus(torus.subspan(1), share(partials, -1), share(partials, -1),
                share(out, -1));
  for (int step = 0; step + 1 < ring.size; ++step) {
    Send(ring.next, share(out, step - 1));
    Receive(ring.previous, share(out, step), /*lags=*/true);
    EndRound();
  }
}

// In a binomial tree each subtree is a run of ranks.
Slice Planner::ReduceInOrder(Slice in) {
  const Slice result = rank_ % 2 == 0 ? Scratch(in.size) : Slice();
  int distance = 1;
  for (; distance < size_ && rank_ % (2 * distance) == 0; distance *= 2) {
    if (rank_ + distance >= size_) continue;
    Combine(rank_ + distance, Operand::kRight, in, result);
    in = result;
  }
  if (rank_ > 0) Send(rank_ - distance, in);
  EndRound();
  return in;
}

bool Planner::FillsAChain(size_t size) const {
  return size > kSmallTransfer && size_ > 1 &&
         reducer_.name != Reduction::kOnWholeArrays &&
         CountChunks(size) + 1 >= static_cast<size_t>(size_);
}

void Planner::Reduce(Slice in, Slice out, int root) {
  if (!topology_.spans_hosts() && FoldsOnHosts(in.size))
    return ReduceByShares(in, out, root);
  if (!reducer_.commutes()) {
    CheckArguments();
    const Slice result = ReduceInOrder(in);
    if (rank_ == 0) return root == 0 ? Copy(result, out) : Send(root, result);
    if (rank_ == root) Receive(0, out);
    return;
  }
  if (!check_due_ && in.size <= kSmallTransfer &&
      reducer_.accumulator == nullptr) {
    if (rank_ == root) AlignInput(in, out);
    return ReduceTowards(topology_, in, rank_ == root ? out : Scratch(in.size),
                         root, *this);
  }
  if (!FillsAChain(in.size) || reducer_.accumulator != nullptr) {
    return AllReduce(in, rank_ == root ? out : Scratch(in.size));
  }
  if (rank_ == root) AlignInput(in, out);
  CheckArguments();
  const int previous = topology_.InRing(-1);
  if (rank_ == root) {
    Combine(previous, Operand::kLeft, in, out);
  } else if (previous == root) {
    Send(topology_.InRing(1), in);
  } else {
    Step& relay = AddTransfer(StepKind::kRelay, in, {}, in.size);
    relay.from = previous;
    relay.to = topology_.InRing(1);
    relay.message = Operand::kLeft;
  }
}

// On a single host a local rank is a rank.
void Planner::ReduceByShares(Slice in, Slice out, int root) {
  if (rank_ == root) AlignInput(in, out);
  CheckArguments();
  const Slice own =
      rank_ == root ? ShareOf(out, root) : Scratch(ShareOf(in, rank_).size);
  FoldShares(in, own, size_);
  if (rank_ != root) return Send(root, own);
  for (int peer = 0; peer < size_; ++peer) {
    if (peer != root) Receive(peer, ShareOf(out, peer));
  }
}

void Planner::ReduceScatter(Slice in, const Blocks& blocks, Slice out) {
  const bool is_small = SizeOfPartials(in.size) <= kSmallTransfer;
  if (!is_small && !topology_.spans_hosts() && CanFold()) {
    // Each chunk of this rank's block is read just before it is replaced.
    schedule_->in_place_offset_ = blocks.Of(in, rank_).offset;
    SetInputAside(in);
    CheckArguments();
    for (int peer = 0; peer < size_; ++peer)
      schedule_->parts_.push_back(blocks.Of(in, peer));
    return Fold(out, size_);
  }
  if (size_ > 1 && reducer_.commutes() && !is_small &&
      in.size >= size_ * kBytesWorthARound) {
    return ReduceScatterInRing(in, blocks, out);
  }
  const Slice all = Scratch(in.size);
  AllReduce(in, all);
  Copy(blocks.Of(all, rank_), out);
}

void Planner::ReduceScatterInRing(Slice in, const Blocks& blocks, Slice out) {
  CheckArguments();
  const Slice partials = PartialsOf(in);
  const auto block = [&](int behind) {
    const Slice elements = blocks.Of(in, topology_.InRing(-behind));
    return partials.Part(SizeOfPartials(elements.offset - in.offset),
                         SizeOfPartials(elements.size));
  };
  size_t largest = 0;
  for (int behind = 0; behind < size_; ++behind)
    largest = std::max(largest, block(behind).size);
  const std::array<Slice, 2> turns = {Scratch(largest),
                                      Scratch(size_ > 2 ? largest : 0)};
  Slice carried = block(1);
  for (int step = 0; step + 1 < size_; ++step) {
    Send(topology_.InRing(1), carried);
    carried = turns[step % 2].Part(0, block(step + 2).size);
    Combine(topology_.InRing(-1), Operand::kLeft, block(step + 2), carried,
            /*lags=*/true);
    EndRound();
  }
  Finish(carried, out, size_);
}

}  // namespace pcomm::collective_internal
