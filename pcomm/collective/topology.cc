#include "pcomm/collective/topology.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace pcomm::collective_internal {
namespace {

// Within a host a message costs little beside a level of waiting, above all
// when ranks outnumber the cores.
constexpr size_t kChildrenOnAHost = 8;
// So few ranks on a single host all join the butterfly.
constexpr size_t kMostWithoutTrees = 4;

size_t IndexOf(std::span<const int> ranks, int rank) {
  return std::ranges::find(ranks, rank) - ranks.begin();
}

void AppendPrimeFactors(int number, std::vector<int>& factors) {
  for (int factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
}

// Adds the relatives that `ranks[own]` has in a tree from `ranks[root]`.
void JoinTree(std::span<const int> ranks, size_t root, size_t own,
              size_t chunks, Family& family) {
  const size_t size = ranks.size();
  const size_t arity = chunks >= 2 * size ? 1 : 2;
  const size_t node = (own + size - root) % size;
  if (node > 0) family.parent = ranks[(root + (node - 1) / arity) % size];
  for (size_t child = node * arity + 1;
       child <= (node + 1) * arity && child < size; ++child) {
    family.children.push_back(ranks[(root + child) % size]);
  }
}

}  // namespace

Topology::Topology(int rank, std::span<const int> host_of) : rank_(rank) {
  std::map<int, int> indices;
  for (const int host : host_of) {
    const auto [entry, is_new] = indices.emplace(host, indices.size());
    if (is_new) hosts_.emplace_back();
    hosts_[entry->second].push_back(static_cast<int>(host_of_.size()));
    host_of_.push_back(entry->second);
  }
  for (const std::vector<int>& host : hosts_) {
    order_.insert(order_.end(), host.begin(), host.end());
  }
  position_ = static_cast<int>(IndexOf(order_, rank_));
  PlanMeeting();
  PlanTorus();
}

void Topology::PlanMeeting() {
  std::vector<std::span<const int>> trees(hosts_.begin(), hosts_.end());
  if (!spans_hosts()) {
    const size_t ranks = order_.size();
    const size_t parts = ranks <= kMostWithoutTrees ? ranks : 2;
    trees.clear();
    for (size_t part = 0; part < parts; ++part) {
      trees.emplace_back(order_.data() + ranks * part / parts,
                         order_.data() + ranks * (part + 1) / parts);
    }
  }
  parents_.assign(order_.size(), kNobody);
  top_of_.resize(order_.size());
  const auto adopt = [&](int parent, int child) {
    parents_[child] = parent;
    if (parent == rank_) family_.children.push_back(child);
  };
  const size_t tops = std::bit_floor(trees.size());
  for (size_t index = 0; index < trees.size(); ++index) {
    const std::span<const int> tree = trees[index];
    for (const int rank : tree) top_of_[rank] = static_cast<int>(index % tops);
    for (size_t node = 1; node < tree.size(); ++node) {
      adopt(tree[(node - 1) / kChildrenOnAHost], tree[node]);
    }
    if (index >= tops) adopt(trees[index - tops].front(), tree.front());
  }
  family_.parent = parents_[rank_];
  for (size_t bit = 1; family_.parent == kNobody && bit < tops; bit *= 2) {
    partners_.push_back(trees[TopOf(rank_) ^ bit].front());
  }
}

void Topology::PlanTorus() {
  int common = 0;
  for (const std::vector<int>& host : hosts_) {
    common = std::gcd(common, static_cast<int>(host.size()));
  }
  std::vector<int> sizes;
  AppendPrimeFactors(common, sizes);
  if (const int rest = size() / common;
      rest == static_cast<int>(hosts_.size())) {
    AppendPrimeFactors(rest, sizes);
  } else {
    // Of uneven hosts, only a single ring keeps most neighbours together.
    sizes.push_back(rest);
  }
  int stride = 1;
  for (const int length : sizes) {
    const int position = position_ / stride % length;
    const auto at = [&](int other) {
      return order_[position_ + (other % length - position) * stride];
    };
    torus_.push_back(
        {length, position, at(position + 1), at(position + length - 1)});
    stride *= length;
  }
}

int Topology::InRing(int steps) const {
  return order_[(position_ + size() + steps % size()) % size()];
}

Family Topology::TreeFrom(int root, size_t chunks) const {
  std::vector<int> leaders;
  leaders.reserve(hosts_.size());
  for (const std::vector<int>& host : hosts_) leaders.push_back(host.front());
  leaders[host_of_[root]] = root;
  const int host = host_of_[rank_];
  Family family;
  if (leaders[host] == rank_) {
    JoinTree(leaders, host_of_[root], host, chunks, family);
  }
  JoinTree(hosts_[host], IndexOf(hosts_[host], leaders[host]),
           IndexOf(hosts_[host], rank_), chunks, family);
  return family;
}

}  // namespace pcomm::collective_internal
