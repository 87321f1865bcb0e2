#include "pcomm/collective/topology.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "absl/functional/function_ref.h"

namespace pcomm::collective_internal {
namespace {

// Within a host a message costs little beside a level of waiting, above all
// when ranks outnumber the cores.
constexpr int kChildrenOnAHost = 8;
// So few ranks on a single host all join the butterfly.
constexpr int kMostWithoutTrees = 4;

void AppendPrimeFactors(int number, std::vector<int>& factors) {
  for (int factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
}

// Adds the relatives that node `own` has in a tree from node `root`.
void JoinTree(int size, absl::FunctionRef<int(int node)> rank_of, int root,
              int own, size_t chunks, Family& family) {
  const int arity = std::cmp_greater_equal(chunks, 2 * size) ? 1 : 2;
  const int node = (own + size - root) % size;
  if (node > 0) family.parent = rank_of((root + (node - 1) / arity) % size);
  for (int child = node * arity + 1;
       child <= (node + 1) * arity && child < size; ++child) {
    family.children.push_back(rank_of((root + child) % size));
  }
}

}  // namespace

Topology::Topology(int rank, std::span<const int> host_of)
    : rank_(rank),
      placement_(host_of),
      position_(placement_.PositionOf(rank)),
      tops_(static_cast<int>(std::bit_floor<unsigned>(CountTrees()))) {
  PlanMeeting();
  PlanTorus();
}

int Topology::CountTrees() const {
  if (spans_hosts()) return placement_.hosts();
  return size() <= kMostWithoutTrees ? size() : 2;
}

int Topology::StartOfTree(int tree) const {
  if (spans_hosts()) return placement_.StartOf(tree);
  return size() <= kMostWithoutTrees ? tree : size() * tree / 2;
}

int Topology::TreeAt(int position) const {
  if (spans_hosts()) return placement_.HostAt(position);
  if (size() <= kMostWithoutTrees) return position;
  return position < StartOfTree(1) ? 0 : 1;
}

int Topology::ParentOf(int rank) const {
  const int position = placement_.PositionOf(rank);
  const int tree = TreeAt(position);
  const int start = StartOfTree(tree);
  if (position > start) {
    return placement_.RankAt(start + (position - start - 1) / kChildrenOnAHost);
  }
  return tree < tops_ ? kNobody : placement_.RankAt(StartOfTree(tree - tops_));
}

size_t Topology::TopOf(int rank) const {
  return TreeAt(placement_.PositionOf(rank)) & (tops_ - 1);
}

void Topology::PlanMeeting() {
  const int tree = TreeAt(position_);
  const int start = StartOfTree(tree);
  const int first_child = start + (position_ - start) * kChildrenOnAHost + 1;
  const int end =
      std::min(first_child + kChildrenOnAHost, StartOfTree(tree + 1));
  for (int child = first_child; child < end; ++child) {
    family_.children.push_back(placement_.RankAt(child));
  }
  family_.parent = ParentOf(rank_);
  if (family_.parent != kNobody) return;
  if (tree + tops_ < CountTrees()) {
    family_.children.push_back(placement_.RankAt(StartOfTree(tree + tops_)));
  }
  for (int bit = 1; bit < tops_; bit *= 2) {
    partners_.push_back(placement_.RankAt(StartOfTree(tree ^ bit)));
  }
}

void Topology::PlanTorus() {
  int common = 0;
  for (int host = 0; host < placement_.hosts(); ++host) {
    common = std::gcd(common, placement_.SizeOf(host));
  }
  std::vector<int> sizes;
  AppendPrimeFactors(common, sizes);
  if (const int rest = size() / common; rest == placement_.hosts()) {
    AppendPrimeFactors(rest, sizes);
  } else {
    // Of uneven hosts, only a single ring keeps most neighbours together.
    sizes.push_back(rest);
  }
  int stride = 1;
  for (const int length : sizes) {
    const int position = position_ / stride % length;
    const auto at = [&](int other) {
      return placement_.RankAt(position_ +
                               (other % length - position) * stride);
    };
    torus_.push_back(
        {length, position, at(position + 1), at(position + length - 1)});
    stride *= length;
  }
}

int Topology::InRing(int steps) const {
  return placement_.RankAt((position_ + size() + steps % size()) % size());
}

Family Topology::TreeFrom(int root, size_t chunks) const {
  const int root_host = HostOf(root);
  const auto leader_of = [&](int host) {
    return host == root_host ? root
                             : placement_.RankAt(placement_.StartOf(host));
  };
  const int host = HostOf(rank_);
  const int start = placement_.StartOf(host);
  Family family;
  if (leader_of(host) == rank_) {
    JoinTree(placement_.hosts(), leader_of, root_host, host, chunks, family);
  }
  JoinTree(
      placement_.SizeOf(host),
      [&](int node) { return placement_.RankAt(start + node); },
      placement_.PositionOf(leader_of(host)) - start, position_ - start, chunks,
      family);
  return family;
}

}  // namespace pcomm::collective_internal
