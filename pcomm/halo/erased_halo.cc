// Makes the ranks agree on a pattern before any of them uses it.

#include "pcomm/halo/erased_halo.h"

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/core/group.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/halo/exchange.h"
#include "pcomm/halo/grid_pattern.h"
#include "pcomm/halo/layouts.h"
#include "pcomm/halo/pattern.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {
namespace {

// Returns a type that has more in its name, so that ranks compare that too.
ElementType Qualified(const ElementType& type, std::string_view suffix) {
  internal::TypeShape shape = type.shape();
  shape.name += suffix;
  return ElementType(std::move(shape));
}

absl::Status Refuse(CollectiveContext& context, Collective collective,
                    const absl::Status& cause) {
  return context.Fail(
      NameOf(collective),
      internal::InContext(absl::StrCat("on rank ", context.topology().rank()),
                          cause));
}

absl::StatusOr<Pattern> AgreeOnLists(CollectiveContext& context,
                                     const CollectiveArgs& args,
                                     std::span<const Neighbor> neighbors,
                                     const Deadline& deadline) {
  absl::StatusOr<Pattern> pattern =
      PatternOf(neighbors, context.topology().size());
  if (!pattern.ok()) return Refuse(context, args.collective, pattern.status());
  std::vector<PeerCounts> peers;
  for (const auto& [peer, border] : pattern->borders) {
    peers.push_back({peer, border.owned.count(), border.ghosts.count()});
  }
  const auto at = [&](size_t index) { return peers[index]; };
  PCOMM_RETURN_IF_ERROR(
      AgreeOnCounts(context, args, {peers.size(), at}, deadline));
  return pattern;
}

absl::StatusOr<Pattern> AgreeOnGrid(CollectiveContext& context,
                                    const ElementType& type, const Grid& grid,
                                    const Deadline& deadline) {
  const Topology& topology = context.topology();
  if (const absl::Status checked = CheckGrid(grid, topology.size());
      !checked.ok()) {
    return Refuse(context, Collective::kPlanHalo, checked);
  }
  // As a part of the type's name, the grid is compared and shown with it.
  const ElementType type_on_grid = Qualified(
      type, absl::StrCat(" on a grid of ", DescribeGrid(grid),
                         grid.name.empty() ? "" : ", named ", grid.name));
  std::vector<BoxSize> boxes(topology.size());
  const BoxSize own = BoxOf(grid);
  PCOMM_RETURN_IF_ERROR(context.Run(
      {.collective = Collective::kPlanHalo,
       .type = &type_on_grid,
       .reducer = XorReducer()},
      ArgumentCheck::kRun,
      [&](Planner& planner) {
        planner.AllGather({BufferId::kInput, 0, sizeof own},
                          {BufferId::kOutput, 0, BytesOf(boxes).size()},
                          Blocks(sizeof own));
      },
      {std::as_bytes(std::span(own)), BytesOf(boxes)}, deadline));
  absl::StatusOr<Pattern> pattern = PatternOf(grid, topology.rank(), boxes);
  if (pattern.ok()) return pattern;
  return context.Fail(NameOf(Collective::kPlanHalo), pattern.status());
}

absl::StatusOr<HaloHandle> NewExchange(CollectiveContext& context,
                                       const ElementType& type,
                                       absl::StatusOr<Pattern> pattern,
                                       std::string_view name = {}) {
  PCOMM_RETURN_IF_ERROR(pattern.status());
  HaloHandle exchange(new HaloExchange(context.shared_from_this(), type, name));
  exchange->Adopt(*std::move(pattern));
  return exchange;
}

}  // namespace

void HaloDeleter::operator()(HaloExchange* exchange) const { delete exchange; }

absl::StatusOr<HaloHandle> NewHalo(GroupState* group, const ElementType& type,
                                   const Grid& grid, const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  return NewExchange(*context, type,
                     AgreeOnGrid(*context, type, grid, deadline), grid.name);
}

absl::StatusOr<HaloHandle> NewHalo(GroupState* group, const ElementType& type,
                                   std::span<const Neighbor> neighbors,
                                   const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  return NewExchange(*context, type,
                     AgreeOnLists(*context, {Collective::kPlanHalo, &type},
                                  neighbors, deadline));
}

absl::Status ReindexHalo(HaloExchange* exchange,
                         std::span<const Neighbor> neighbors,
                         const Deadline& deadline) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  PCOMM_RETURN_IF_ERROR(exchange->CheckIdle());
  // The ranks must also mean the same plan.
  const ElementType type_in_plan =
      Qualified(exchange->type(), " in " + exchange->name());
  PCOMM_ASSIGN_OR_RETURN(
      Pattern pattern,
      AgreeOnLists(exchange->context(), {Collective::kReindex, &type_in_plan},
                   neighbors, deadline));
  exchange->Adopt(std::move(pattern));
  return absl::OkStatus();
}

absl::Status StartHalo(HaloExchange* exchange, Direction direction,
                       ErasedFields fields, const Deadline& deadline) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  return exchange->Start(direction, fields, deadline);
}

absl::Status FinishHalo(HaloExchange* exchange, ErasedFields fields,
                        const Reducer* reducer, const Deadline& deadline) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  return exchange->Finish(fields, reducer, deadline);
}

internal::WaitTarget WaitTargetOf(HaloExchange* exchange) {
  return exchange == nullptr ? internal::WaitTarget() : exchange->wait_target();
}

}  // namespace pcomm::collective_internal
