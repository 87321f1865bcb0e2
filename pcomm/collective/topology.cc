#include "pcomm/collective/topology.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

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

}  // namespace

Topology::Topology(int rank, std::span<const int> host_of)
    : rank_(rank),
      placement_(host_of),
      position_(placement_.PositionOf(rank)),
      local_start_(placement_.StartOf(HostOf(rank))),
      local_size_(placement_.SizeOf(HostOf(rank))),
      tops_(static_cast<int>(std::bit_floor<unsigned>(CountTrees()))) {
  PlanCheck();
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

void Topology::PlanCheck() {
  own_top_ = TopOf(rank_);
  const int tree = TreeAt(position_);
  const int start = StartOfTree(tree);
  const int first_child = start + (position_ - start) * kChildrenOnAHost + 1;
  const int end =
      std::min(first_child + kChildrenOnAHost, StartOfTree(tree + 1));
  for (int child = first_child; child < end; ++child) {
    check_node_.children.push_back(placement_.RankAt(child));
  }
  local_children_ = static_cast<int>(check_node_.children.size());
  check_node_.parent = ParentOf(rank_);
  if (check_node_.parent != kNobody) return;
  if (tree + tops_ < CountTrees()) {
    check_node_.children.push_back(
        placement_.RankAt(StartOfTree(tree + tops_)));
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
  local_rings_ = sizes.size();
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

TreeNode Topology::TreeOfLeaders(int root, size_t chunks) const {
  const int hosts = placement_.hosts();
  const int arity = std::cmp_greater_equal(chunks, 2 * hosts) ? 1 : 2;
  const auto leader_at = [&](int index) {
    return LeaderOf((HostOf(root) + index) % hosts, root);
  };
  const int own = (HostOf(rank_) + hosts - HostOf(root)) % hosts;
  TreeNode node;
  if (own > 0) node.parent = leader_at((own - 1) / arity);
  for (int child = own * arity + 1; child <= (own + 1) * arity && child < hosts;
       ++child) {
    node.children.push_back(leader_at(child));
  }
  return node;
}

}  // namespace pcomm::collective_internal
