// Makes the ranks agree on a pattern before any of them uses it.

#include "pcomm/halo/erased_halo.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/purpose.h"
#include "pcomm/collective/team.h"
#include "pcomm/halo/exchange.h"
#include "pcomm/halo/grid_pattern.h"
#include "pcomm/halo/pattern.h"

namespace pcomm::collective_internal {
namespace {

absl::Status Refuse(Team& team, Collective collective,
                    const absl::Status& cause) {
  return team.Fail(
      NameOf(collective),
      internal::InContext(absl::StrCat("on rank ", team.topology().rank()),
                          cause));
}

absl::StatusOr<Pattern> AgreeOnLists(Team& team, const Purpose& purpose,
                                     std::span<const Neighbor> neighbors,
                                     const WaitOptions& wait) {
  absl::StatusOr<Pattern> pattern =
      PatternOf(neighbors, team.topology().size());
  if (!pattern.ok()) return Refuse(team, purpose.collective, pattern.status());
  std::vector<PeerCounts> peers;
  for (const auto& [peer, border] : pattern->borders) {
    peers.push_back({peer, border.owned.count(), border.ghosts.count()});
  }
  Countdown countdown = team.CountDown(wait);
  PCOMM_RETURN_IF_ERROR(AgreeOnCounts(team, purpose, peers, countdown));
  return pattern;
}

absl::StatusOr<Pattern> AgreeOnGrid(Team& team, const ElementSignature& type,
                                    const Grid& grid, const WaitOptions& wait) {
  const Topology& topology = team.topology();
  if (const absl::Status checked = CheckGrid(grid, topology.size());
      !checked.ok()) {
    return Refuse(team, Collective::kPlanHalo, checked);
  }
  // As a part of the type's name, the grid is compared and shown with it.
  const ElementSignature type_on_grid(
      absl::StrCat(type.name(), " on a grid of ", DescribeGrid(grid),
                   grid.name.empty() ? "" : ", named ", grid.name),
      type.size());
  std::vector<BoxSize> boxes(topology.size());
  const BoxSize own = BoxOf(grid);
  Countdown countdown = team.CountDown(wait);
  PCOMM_RETURN_IF_ERROR(team.Run(
      {.collective = Collective::kPlanHalo,
       .type = &type_on_grid,
       .reducer = Overlay()},
      [&](Planner& planner) {
        planner.AllGather(std::as_bytes(std::span(own)), BytesOf(boxes),
                          Blocks(sizeof own));
        return absl::OkStatus();
      },
      countdown));
  absl::StatusOr<Pattern> pattern = PatternOf(grid, topology.rank(), boxes);
  if (pattern.ok()) return pattern;
  return team.Fail(NameOf(Collective::kPlanHalo), pattern.status());
}

absl::StatusOr<HaloHandle> NewExchange(Team& team, const ElementSignature& type,
                                       absl::StatusOr<Pattern> pattern,
                                       std::string_view name = {}) {
  PCOMM_RETURN_IF_ERROR(pattern.status());
  HaloHandle exchange(new HaloExchange(team.shared_from_this(), type, name));
  exchange->Adopt(*std::move(pattern));
  return exchange;
}

}  // namespace

void HaloDeleter::operator()(HaloExchange* exchange) const { delete exchange; }

absl::StatusOr<HaloHandle> NewHalo(Group& group, const ElementSignature& type,
                                   const Grid& grid, const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(Team* const team, Team::Of(group));
  return NewExchange(*team, type, AgreeOnGrid(*team, type, grid, wait),
                     grid.name);
}

absl::StatusOr<HaloHandle> NewHalo(Group& group, const ElementSignature& type,
                                   std::span<const Neighbor> neighbors,
                                   const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(Team* const team, Team::Of(group));
  return NewExchange(
      *team, type,
      AgreeOnLists(*team, {Collective::kPlanHalo, &type}, neighbors, wait));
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
      AgreeOnLists(exchange->team(), {Collective::kReindex, &type_in_plan},
                   neighbors, wait));
  exchange->Adopt(std::move(pattern));
  return absl::OkStatus();
}

absl::Status StartHalo(HaloExchange* exchange, Direction direction,
                       ErasedFields fields, const WaitOptions& wait) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  Countdown countdown = exchange->team().CountDown(wait);
  return exchange->Start(direction, fields, countdown);
}

absl::Status FinishHalo(HaloExchange* exchange, ErasedFields fields,
                        const Reducer* reducer, const WaitOptions& wait) {
  if (exchange == nullptr) return internal::MovedFromError("HaloPlan");
  Countdown countdown = exchange->team().CountDown(wait);
  return exchange->Finish(fields, reducer, countdown);
}

}  // namespace pcomm::collective_internal
