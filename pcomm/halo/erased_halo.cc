// Makes the ranks agree on a pattern before any of them uses it.

#include "pcomm/halo/erased_halo.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/planner.h"
#include "pcomm/halo/exchange.h"
#include "pcomm/halo/grid_pattern.h"
#include "pcomm/halo/pattern.h"

namespace pcomm::collective_internal {
namespace {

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
                                     const WaitOptions& wait) {
  absl::StatusOr<Pattern> pattern =
      PatternOf(neighbors, context.topology().size());
  if (!pattern.ok()) return Refuse(context, args.collective, pattern.status());
  std::vector<PeerCounts> peers;
  for (const auto& [peer, border] : pattern->borders) {
    peers.push_back({peer, border.owned.count(), border.ghosts.count()});
  }
  Countdown countdown = context.CountDown(wait);
  const auto at = [&](size_t index) { return peers[index]; };
  PCOMM_RETURN_IF_ERROR(
      AgreeOnCounts(context, args, {peers.size(), at}, countdown));
  return pattern;
}

absl::StatusOr<Pattern> AgreeOnGrid(CollectiveContext& context,
                                    const ElementSignature& type,
                                    const Grid& grid, const WaitOptions& wait) {
  const Topology& topology = context.topology();
  if (const absl::Status checked = CheckGrid(grid, topology.size());
      !checked.ok()) {
    return Refuse(context, Collective::kPlanHalo, checked);
  }
  // As a part of the type's name, the grid is compared and shown with it.
  const ElementSignature type_on_grid(
      absl::StrCat(type.name(), " on a grid of ", DescribeGrid(grid),
                   grid.name.empty() ? "" : ", named ", grid.name),
      type.size());
  std::vector<BoxSize> boxes(topology.size());
  const BoxSize own = BoxOf(grid);
  Countdown countdown = context.CountDown(wait);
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
      {std::as_bytes(std::span(own)), BytesOf(boxes)}, countdown));
  absl::StatusOr<Pattern> pattern = PatternOf(grid, topology.rank(), boxes);
  if (pattern.ok()) return pattern;
  return context.Fail(NameOf(Collective::kPlanHalo), pattern.status());
}

absl::StatusOr<HaloHandle> NewExchange(CollectiveContext& context,
                                       const ElementSignature& type,
                                       absl::StatusOr<Pattern> pattern,
                                       std::string_view name = {}) {
  PCOMM_RETURN_IF_ERROR(pattern.status());
  HaloHandle exchange(new HaloExchange(context.shared_from_this(), type, name));
  exchange->Adopt(*std::move(pattern));
  return exchange;
}

}  // namespace

void HaloDeleter::operator()(HaloExchange* exchange) const { delete exchange; }

absl::StatusOr<HaloHandle> NewHalo(Group& group, const ElementSignature& type,
                                   const Grid& grid, const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  return NewExchange(*context, type, AgreeOnGrid(*context, type, grid, wait),
                     grid.name);
}

absl::StatusOr<HaloHandle> NewHalo(Group& group, const ElementSignature& type,
                                   std::span<const Neighbor> neighbors,
                                   const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  return NewExchange(
      *context, type,
      AgreeOnLists(*context, {Collective::kPlanHalo, &type}, neighbors, wait));
}

absl::Status ReindexHalo(HaloExchange* exchange,
                         std::span<const Neighbor> neighbors,
                         const WaitOptions& wait) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  PCOMM_RETURN_IF_ERROR(exchange->CheckIdle());
  // The ranks must also mean the same plan.
  const ElementSignature type_in_plan(
      absl::StrCat(exchange->type().name(), " in ", exchange->name()),
      exchange->type().size());
  PCOMM_ASSIGN_OR_RETURN(
      Pattern pattern,
      AgreeOnLists(exchange->context(), {Collective::kReindex, &type_in_plan},
                   neighbors, wait));
  exchange->Adopt(std::move(pattern));
  return absl::OkStatus();
}

absl::Status StartHalo(HaloExchange* exchange, Direction direction,
                       ErasedFields fields, const WaitOptions& wait) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  Countdown countdown = exchange->context().CountDown(wait);
  return exchange->Start(direction, fields, countdown);
}

absl::Status FinishHalo(HaloExchange* exchange, ErasedFields fields,
                        const Reducer* reducer, const WaitOptions& wait) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  Countdown countdown = exchange->context().CountDown(wait);
  return exchange->Finish(fields, reducer, countdown);
}

}  // namespace pcomm::collective_internal
