#include "pcomm/collective/placement.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace pcomm::collective_internal {

Placement::Placement(std::span<const int> host_of)
    : size_(static_cast<int>(host_of.size())) {
  absl::flat_hash_map<int, size_t> indices;
  std::vector<std::vector<int>> residents;
  for (int rank = 0; rank < size_; ++rank) {
    const auto [entry, is_new] = indices.emplace(host_of[rank], indices.size());
    if (is_new) residents.emplace_back();
    residents[entry->second].push_back(rank);
  }
  hosts_ = static_cast<int>(residents.size());
  block_ = static_cast<int>(residents.front().size());

  std::vector<int> ranks;
  std::vector<int> starts = {0};
  bool equal_blocks = true;
  for (int host = 0; host < hosts_; ++host) {
    ranks.insert(ranks.end(), residents[host].begin(), residents[host].end());
    starts.push_back(static_cast<int>(ranks.size()));
    equal_blocks = equal_blocks && starts.back() == StartOf(host + 1);
  }
  if (!equal_blocks) starts_ = std::move(starts);
  if (std::ranges::is_sorted(ranks)) return;
  ranks_ = std::move(ranks);
  positions_.resize(size_);
  for (int position = 0; position < size_; ++position) {
    positions_[ranks_[position]] = position;
  }
}

int Placement::HostAt(int position) const {
  if (starts_.empty()) return position / block_;
  return static_cast<int>(std::ranges::upper_bound(starts_, position) -
                          starts_.begin() - 1);
}

}  // namespace pcomm::collective_internal
