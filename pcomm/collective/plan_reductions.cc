// The algorithms of planner.h that combine elements.

#include <algorithm>

#include "pcomm/base/status_macros.h"
#include "pcomm/collective/planner.h"

namespace pcomm::collective_internal {
namespace {

// A round takes about as long as sending so many more bytes.
constexpr size_t kBytesWorthARound = 2 << 10;

size_t CountRounds(std::span<const Circle> torus) {
  size_t rounds = 0;
  for (const Circle& circle : torus) rounds += 2 * (circle.size - size_t{1});
  return rounds;
}

}  // namespace

void Planner::AllReduce(ConstBytes in, Bytes out) {
  in = Align(in, out);
  if (out.size() <= kSmallTransfer) return ReduceInMeeting(in, out);
  Barrier();
  if (size_ == 1 ||
      out.size() < CountRounds(topology_.torus()) * kBytesWorthARound) {
    return ReduceInMeeting(in, out);
  }
  ReduceInTorus(topology_.torus(), in, out);
}

// Around the first ring each rank collects one share of the result, which the
// other dimensions complete, and which then goes round again. In all a rank
// sends less than twice the array.
void Planner::ReduceInTorus(std::span<const Circle> torus, ConstBytes in,
                            Bytes out) {
  if (torus.empty()) return;
  const Circle& ring = torus.front();
  if (torus.size() == 1 && ring.size == 2) {
    // Trading everything once moves as much as trading halves twice.
    Send(ring.next, in);
    Combine(ring.next, ring.position == 1 ? Operand::kLeft : Operand::kRight,
            in, out, /*lags=*/true);
    return schedule_.EndRound();
  }
  const size_t grain = schedule_.grain();
  const size_t count = out.size() / grain;
  const auto share = [&](auto all, int behind) {
    const size_t index = (ring.position + ring.size - behind) % ring.size;
    const size_t first = count * index / ring.size;
    return all.subspan(first * grain,
                       (count * (index + 1) / ring.size - first) * grain);
  };
  for (int step = 0; step + 1 < ring.size; ++step) {
    Send(ring.next, share(step == 0 ? in : out, step));
    Combine(ring.previous, Operand::kLeft, share(in, step + 1),
            share(out, step + 1), /*lags=*/true);
    schedule_.EndRound();
  }
  ReduceInTorus(torus.subspan(1), share(out, -1), share(out, -1));
  for (int step = 0; step + 1 < ring.size; ++step) {
    Send(ring.next, share(out, step - 1));
    Receive(ring.previous, share(out, step), /*lags=*/true);
    schedule_.EndRound();
  }
}

bool Planner::FillsAChain(size_t size) const {
  return size > kSmallTransfer && size_ > 1 &&
         schedule_.CountChunks(size) + 1 >= static_cast<size_t>(size_);
}

absl::Status Planner::Reduce(ConstBytes in, Bytes out, int root) {
  if (!FillsAChain(in.size())) {
    if (rank_ != root) {
      PCOMM_ASSIGN_OR_RETURN(out, scratch_.Provide(in.size()));
    }
    AllReduce(in, out);
    return absl::OkStatus();
  }
  Barrier();
  const int previous = topology_.InRing(-1);
  if (rank_ == root) {
    Combine(previous, Operand::kLeft, Align(in, out), out);
  } else if (previous == root) {
    Send(topology_.InRing(1), in);
  } else {
    schedule_.Add({.from = previous,
                   .to = topology_.InRing(1),
                   .source = in.data(),
                   .size = in.size(),
                   .message = Operand::kLeft});
  }
  return absl::OkStatus();
}

void Planner::InclusiveScan(ConstBytes in, Bytes out) {
  in = Align(in, out);
  Barrier();
  if (FillsAChain(out.size())) {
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
      schedule_.EndRound();
    }
  }
  Copy(in, out);
}

// Moves every input up by one rank, and scans that.
absl::Status Planner::ExclusiveScan(ConstBytes in, Bytes out,
                                    ConstBytes initial) {
  in = Align(in, out);
  Barrier();
  if (rank_ + 1 < size_) Send(rank_ + 1, in);
  if (rank_ > 0) Receive(rank_ - 1, out, /*lags=*/true);
  schedule_.EndRound();
  if (rank_ > 0) {
    InclusiveScan(out, out);
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(const Bytes filled, scratch_.Provide(out.size()));
  for (size_t at = 0; at < filled.size(); at += initial.size()) {
    std::ranges::copy(initial, &filled[at]);
  }
  InclusiveScan(filled, out);
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
