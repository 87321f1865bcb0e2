#include "testing/programs/play.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "testing/programs/part.h"
#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

// Empty on ranks that are not in the cast.
struct CastGroups {
  std::optional<Group> lasting;  // The world has none but the job's.
  std::optional<Group> scratch;
};

absl::StatusOr<std::vector<CastGroups>> MakeGroups(Group& world,
                                                   const Program& program) {
  std::vector<CastGroups> groups(program.casts.size());
  for (size_t cast = 0; cast < groups.size(); ++cast) {
    const std::vector<Rank>& members = program.casts[cast];
    if (std::ranges::count(members, world.rank()) == 0) continue;
    PCOMM_ASSIGN_OR_RETURN(groups[cast].scratch, world.Subgroup(members));
    if (cast == 0) continue;
    PCOMM_ASSIGN_OR_RETURN(groups[cast].lasting, world.Subgroup(members));
  }
  return groups;
}

absl::Status DropKeepsakes(Player& player) {
  while (!player.keepsakes.empty()) {
    PCOMM_RETURN_IF_ERROR(DropOne(player.keepsakes, 0));
  }
  return absl::OkStatus();
}

absl::Status PlayScenes(Player& player, std::vector<CastGroups>& groups,

                        absl::FunctionRef<void(size_t)> on_scene) {
  const Program& program = player.program;
  Group& world = player.job.world();
  PCOMM_ASSIGN_OR_RETURN(groups, MakeGroups(world, program));
  // What these peers left unreceived would pass for a later scene's messages.
  RankSet estranged;
  for (size_t index = 0; index < program.scenes.size(); ++index) {
    const Scene& scene = program.scenes[index];
    const RankSet players = program.PlayersOf(scene);
    const bool is_pair = SceneKinds()[scene.kind].players == 2;
    if (!players[world.rank().value()]) continue;
    if (is_pair && (players & estranged).any()) continue;
    on_scene(index);
    auto& [lasting, scratch] = groups[scene.cast];
    Part part(player, index, lasting ? *lasting : world, *scratch);
    part.Dawdle();
    const absl::Status status = SceneKinds()[scene.kind].play(part);
    player.record.outcomes.push_back({index, status, players});
    if (is_pair && !status.ok()) estranged.set(part.JobRankOf(part.peer()));
    player.record.quit = !status.ok() && !IsAboutAPeer(status);
    if (player.record.quit) return absl::OkStatus();
  }
  on_scene(program.scenes.size());
  return absl::OkStatus();
}

}  // namespace

void Play(Job job, const Program& program, Record& record,
          absl::FunctionRef<void(size_t)> on_scene, Settlement* settlement) {
  Player player = {job, program, record};
  std::vector<CastGroups> groups;
  record.ending = PlayScenes(player, groups, on_scene);
  const bool leaves = record.ending.ok() && !record.quit;
  if (settlement != nullptr && leaves) {
    record.ending = DropKeepsakes(player);
    groups.clear();
    {
      const Group world = std::move(job.world());
    }
    record.ending.Update(settlement->Settle(job));
  } else if (settlement != nullptr) {
    settlement->Excuse();
  }
  if (leaves) record.ending.Update(std::move(job).Leave());
  if (absl::Status kept = DropKeepsakes(player); !kept.ok()) {
    record.ending = std::move(kept);
  }
}

}  // namespace pcomm::programs
