// The kinds of scene. Each function is one rank's part, and holds the model of
// what that rank must see. It returns Internal where pcomm departs from that
// model, and otherwise the error that cut the scene short.

#ifndef PCOMM_TESTING_PROGRAMS_SCENES_H_
#define PCOMM_TESTING_PROGRAMS_SCENES_H_

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "testing/programs/part.h"

namespace pcomm::programs {

absl::Status PlayStream(Part& part);
absl::Status PlayLetters(Part& part);
absl::Status PlaySwap(Part& part);
absl::Status PlayWithdrawal(Part& part);
absl::Status PlaySolo(Part& part);
absl::Status PlayOneSided(Part& part);
absl::Status PlayChannelFanIn(Part& part);
absl::Status PlayTaggedFanIn(Part& part);
absl::Status PlayMulticast(Part& part);
absl::Status PlayBusyMulticast(Part& part);
absl::Status PlayToAll(Part& part);
absl::Status PlayCollectives(Part& part);
absl::Status PlayPlans(Part& part);
absl::Status PlayGroups(Part& part);
absl::Status PlayGridHalo(Part& part);
absl::Status PlayMeshHalo(Part& part);
absl::Status PlayShrink(Part& part);
absl::Status PlayDrops(Part& part);

struct SceneKind {
  static constexpr size_t kWholeCast = 0;

  std::string_view name;
  size_t players;
  absl::Status (*play)(Part&);
};

// A kind that is listed several times is drawn more often.
inline std::span<const SceneKind> SceneKinds() {
  constexpr size_t kAll = SceneKind::kWholeCast;
  static constexpr auto kKinds = std::to_array<SceneKind>({
      {"stream", 2, PlayStream},
      {"stream", 2, PlayStream},
      {"stream", 2, PlayStream},
      {"stream", 2, PlayStream},
      {"letters", 2, PlayLetters},
      {"letters", 2, PlayLetters},
      {"letters", 2, PlayLetters},
      {"swap", 2, PlaySwap},
      {"withdrawal", 2, PlayWithdrawal},
      {"solo", 1, PlaySolo},
      {"one-sided", 2, PlayOneSided},
      {"one-sided", 2, PlayOneSided},
      {"channel fan-in", kAll, PlayChannelFanIn},
      {"tagged fan-in", kAll, PlayTaggedFanIn},
      {"multicast", kAll, PlayMulticast},
      {"to all", kAll, PlayToAll},
      {"collectives", kAll, PlayCollectives},
      {"collectives", kAll, PlayCollectives},
      {"plans", kAll, PlayPlans},
      {"groups", kAll, PlayGroups},
      {"grid halo", kAll, PlayGridHalo},
      {"mesh halo", kAll, PlayMeshHalo},
      {"shrink", kAll, PlayShrink},
      {"busy multicast", kAll, PlayBusyMulticast},
      {"drops", kAll, PlayDrops},
      {"drops", kAll, PlayDrops},
  });
  return kKinds;
}

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_SCENES_H_
