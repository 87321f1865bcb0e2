// This file has the algorithms of planner.h that combine elements.

#include <cstddef>
#include <span>

#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {
namespace {

// A round takes about as long as sending so many more bytes.
constexpr size_t kBytesWorthARound = 2 << 10;

size_t CountRounds(std::span<const TorusRing> torus) {
  size_t rounds = 0;
  for (const TorusRing& ring : torus) rounds += 2 * (ring.size - size_t{1});
  return rounds;
}

}  // namespace

void Planner::AllReduce(Slice in, Slice out) {
  AlignInput(in, out);
  if (out.size <= kSmallTransfer) return ReduceInCheck(in, out);
  CheckArguments();
  if (size_ == 1 ||
      out.size < CountRounds(topology_.torus()) * kBytesWorthARound) {
    return ReduceInCheck(in, out);
  }
  ReduceInTorus(topology_.torus(), in, out);
}

// Around the first ring each rank collects one share of the result, which the
// other dimensions complete, and which then goes round again. In all a rank
// sends less than twice the array.
void Planner::ReduceInTorus(std::span<const TorusRing> torus, Slice in,
                            Slice out) {
  if (torus.empty()) return;
  const TorusRing& ring = torus.front();
  if (torus.size() == 1 && ring.size == 2) {
    // Trading everything once moves as much as trading halves twice.
    Send(ring.next, in);
    Combine(ring.next, ring.position == 1 ? Operand::kLeft : Operand::kRight,
            in, out, /*lags=*/true);
    return EndRound();
  }
  const size_t count = out.size / grain_;
  const auto share = [&](Slice all, int behind) {
    const size_t index = (ring.position + ring.size - behind) % ring.size;
    const size_t first = count * index / ring.size;
    return all.Part(first * grain_,
                    (count * (index + 1) / ring.size - first) * grain_);
  };
  for (int step = 0; step + 1 < ring.size; ++step) {
    Send(ring.next, share(step == 0 ? in : out, step));
    Combine(ring.previous, Operand::kLeft, share(in, step + 1),
            share(out, step + 1), /*lags=*/true);
    EndRound();
  }
  ReduceInTorus(torus.subspan(1), share(out, -1), share(out, -1));
  for (int step = 0; step + 1 < ring.size; ++step) {
    Send(ring.next, share(out, step - 1));
    Receive(ring.previous, share(out, step), /*lags=*/true);
    EndRound();
  }
}

bool Planner::FillsAChain(size_t size) const {
  return size > kSmallTransfer && size_ > 1 &&
         CountChunks(size) + 1 >= static_cast<size_t>(size_);
}

void Planner::Reduce(Slice in, Slice out, int root) {
  if (!FillsAChain(in.size)) {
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
    Step& relay = Add(StepKind::kRelay, in, {}, in.size);
    relay.from = previous;
    relay.to = topology_.InRing(1);
    relay.message = Operand::kLeft;
  }
}

void Planner::InclusiveScan(Slice in, Slice out) {
  AlignInput(in, out);
  CheckArguments();
  if (FillsAChain(out.size)) {
    if (rank_ > 0) {
      Combine(rank_ - 1, Operand::kLeft, in, out);
      in = out;
    }
    if (rank_ + 1 < size_) Send(rank_ + 1, in);
  } else {
    for (int distance = 1; distance < size_; distance *= 2) {
      if (rank_ + distance < size_) Send(rank_ + distance, in);
      if (rank_ >= distance) {
        Combine(rank_ - distance, Operand::kLeft, in, out, /*lags=*/true);
        in = out;
      }
      EndRound();
    }
  }
  Copy(in, out);
}

// Moves every input up by one rank, and scans that.
void Planner::ExclusiveScan(Slice in, Slice out) {
  AlignInput(in, out);
  CheckArguments();
  if (rank_ + 1 < size_) Send(rank_ + 1, in);
  if (rank_ > 0) Receive(rank_ - 1, out, /*lags=*/true);
  EndRound();
  if (rank_ == 0) AddLocal(StepKind::kRepeat, {BufferId::kInitial}, out);
  InclusiveScan(out, out);
}

}  // namespace pcomm::collective_internal
