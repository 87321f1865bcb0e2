#include "pcomm/halo/shared_nodes.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "pcomm/collective/erased.h"
#include "pcomm/halo/pattern.h"

namespace pcomm::collective_internal {
namespace {

void AppendStep(const FoldStep& step, std::vector<FoldStep>& steps) {
  if (!steps.empty()) {
    FoldStep& last = steps.back();
    if (last.own == step.own && last.first == step.first &&
        last.cell + last.count == step.cell &&
        last.position + last.count == step.position) {
      last.count += step.count;
      return;
    }
  }
  steps.push_back(step);
}

}  // namespace

std::vector<size_t> SharedNodesOf(const Border& border, bool with_itself) {
  std::vector<size_t> owned = border.owned.Indices();
  std::vector<size_t> ghosts = border.ghosts.Indices();
  std::vector<size_t> nodes;
  if (!with_itself) {
    std::ranges::sort(owned);
    std::ranges::sort(ghosts);
    std::ranges::set_intersection(owned, ghosts, std::back_inserter(nodes));
    return nodes;
  }
  std::vector<std::pair<size_t, size_t>> pairs(owned.size());
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {owned[i], ghosts[i]};
  std::ranges::sort(pairs);
  for (const auto& [from, to] : pairs) {
    if (std::ranges::binary_search(pairs, std::pair(to, from))) {
      nodes.push_back(from);
    }
  }
  return nodes;
}

FoldPlanner::FoldPlanner(int rank, std::vector<size_t> shared_nodes)
    : rank_(rank), nodes_(std::move(shared_nodes)) {
  std::ranges::sort(nodes_);
  nodes_.erase(std::ranges::unique(nodes_).begin(), nodes_.end());
  begun_.resize(nodes_.size());
}

Cells FoldPlanner::own_shares() const {
  Cells cells;
  for (const size_t node : nodes_) cells.Append(node, 1);
  return cells;
}

std::vector<FoldStep> FoldPlanner::Plan(int peer, bool is_last_peer,
                                        const Cells& cells,
                                        std::span<const size_t> origins) {
  struct Share {
    std::pair<int, size_t> order;
    size_t cell;
    size_t position;
    bool own;
  };
  std::vector<Share> shares;
  if (!own_shares_planned_ && (peer >= rank_ || is_last_peer)) {
    own_shares_planned_ = true;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      shares.push_back({{rank_, nodes_[i]}, nodes_[i], i, true});
    }
  }
  size_t position = 0;
  for (const size_t cell : cells.Indices()) {
    const bool by_origin =
        !origins.empty() && std::ranges::binary_search(nodes_, cell);
    shares.push_back(
        {{peer, by_origin ? origins[position] : 0}, cell, position, false});
    ++position;
  }
  std::ranges::sort(shares, {}, [](const Share& share) {
    return std::tuple(share.order, !share.own, share.position);
  });

  std::vector<FoldStep> steps;
  for (const Share& share : shares) {
    const size_t node =
        std::ranges::lower_bound(nodes_, share.cell) - nodes_.begin();
    const bool first =
        node < nodes_.size() && nodes_[node] == share.cell && !begun_[node];
    if (first) begun_[node] = true;
    AppendStep({share.cell, share.position, 1, share.own, first}, steps);
  }
  return steps;
}

void Fold(std::span<const FoldStep> steps, const std::byte* message,
          const std::byte* own_shares, size_t size, const Reducer& reducer,
          std::byte* field) {
  for (const FoldStep& step : steps) {
    const ByteSpan cells(field + step.cell * size, step.count * size);
    const std::byte* const shares =
        (step.own ? own_shares : message) + step.position * size;
    if (step.first) {
      std::memcpy(cells.data(), shares, cells.size());
    } else {
      reducer(cells.data(), shares, cells);
    }
  }
}

}  // namespace pcomm::collective_internal
