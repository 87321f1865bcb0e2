// Work that a failure may cut short, and the shrinking that follows it.

#include <optional>
#include <utility>
#include <vector>

#include "testing/programs/scenes.h"

namespace pcomm::programs {
namespace {

// A group, and its members' ranks in the job.
struct Crew {
  RankSet AsSet() const {
    RankSet set;
    for (const int rank : job_ranks) set.set(rank);
    return set;
  }

  Group group;
  std::vector<int> job_ranks;
};

// They stay open during Shrink, which has to end the waits on them.
struct RingEnds {
  std::optional<Sender<Word>> out;
  std::optional<Receiver<Word>> in;
};

absl::Status CountCrew(Crew& crew) {
  PCOMM_ASSIGN_OR_RETURN(
      const Word all,
      AllReduce(crew.group,
                Word{1} << crew.job_ranks[crew.group.rank().value()], Sum()));
  return Require(RankSet(all) == crew.AsSet(), "each member takes part once");
}

// From each rank to the next.
absl::Status PassALetter(Part& part, Group& group, size_t count) {
  const int self = group.rank().value();
  const Content content = part.ContentOf(Rank(0), 0, count);
  if (self > 0) {
    PCOMM_ASSIGN_OR_RETURN(const auto in,
                           Receive<Word>(group, Rank(self - 1), Tag()));
    PCOMM_RETURN_IF_ERROR(content.Check(in.span()));
  }
  if (self + 1 == group.size()) return absl::OkStatus();
  return Send(group, Rank(self + 1), Tag(), content.words());
}

absl::Status Work(Part& part, Crew& crew, size_t steps, RingEnds& ends) {
  Group& group = crew.group;
  const int self = group.rank().value();
  const Rank left((self + group.size() - 1) % group.size());
  PCOMM_ASSIGN_OR_RETURN(
      ends.out, group.OpenSender<Word>(Rank((self + 1) % group.size()), "ring",
                                       {.capacity = 1}));
  PCOMM_ASSIGN_OR_RETURN(ends.in, group.OpenReceiver<Word>(left, "ring"));
  for (size_t step = 0; step < steps; ++step) {
    PCOMM_RETURN_IF_ERROR(
        ends.out->Send(part.ContentOf(group.rank(), step, 1).words()));
    PCOMM_RETURN_IF_ERROR(part.FlushIfNeeded(*ends.out));
    PCOMM_ASSIGN_OR_RETURN(const auto message, ends.in->Receive());
    PCOMM_RETURN_IF_ERROR(part.ContentOf(left, step, 1).Check(message.span()));
    PCOMM_RETURN_IF_ERROR(PassALetter(part, group, step == 0 ? 1 : 2000));
    PCOMM_RETURN_IF_ERROR(CountCrew(crew));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PlayShrink(Part& part) {
  PCOMM_ASSIGN_OR_RETURN(Group group, part.FreshGroup());
  Crew crew = {std::move(group), {}};
  for (const Rank rank : RanksBelow(part.group().size())) {
    crew.job_ranks.push_back(part.JobRankOf(rank));
  }
  Record& record = part.player().record;
  for (int round = part.shared().OneIn(2) ? 2 : 1; round > 0; --round) {
    RingEnds ends;
    // The first rank to shrink cuts the others' work short, failure or none.
    const absl::Status worked = Work(part, crew, part.shared().Below(3), ends);
    if (!IsAboutAPeer(worked)) PCOMM_RETURN_IF_ERROR(worked);
    absl::StatusOr<Survivors> survivors = Shrink(crew.group);
    PCOMM_RETURN_IF_ERROR(Require(!IsAboutAPeer(survivors.status()),
                                  "Shrink outlasts any rank's failure"));
    PCOMM_RETURN_IF_ERROR(survivors.status());
    const RankSet before = crew.AsSet();
    for (auto& lost = survivors->lost; !lost.empty(); lost.pop_back()) {
      crew.job_ranks.erase(crew.job_ranks.begin() + lost.back().value());
    }
    crew.group = std::move(survivors->group);
    record.shrinkings[{part.scene(), round}] = {before, crew.AsSet()};
  }
  absl::Status counted = CountCrew(crew);
  if (!IsAboutAPeer(counted)) return counted;
  // Only the loss of a survivor explains this.
  record.outcomes.push_back({part.scene(), counted, crew.AsSet()});
  return absl::OkStatus();
}

}  // namespace pcomm::programs
