#include "testing/programs/simulated.h"

#include <chrono>
#include <cstdio>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/errors.h"
#include "pcomm/runtime/runtime.h"
#include "testing/programs/play.h"
#include "testing/programs/record.h"
#include "testing/programs/scenes.h"
#include "testing/programs/settlement.h"

namespace pcomm::programs {
namespace {

RankSet SetOf(const std::vector<Rank>& ranks) {
  RankSet set;
  for (const Rank rank : ranks) set.set(rank.value());
  return set;
}

std::string Describe(const Program& program) {
  const testing::SimulationOptions& options = program.options;
  std::string text = absl::StrFormat(
      "%d ranks on %d hosts, progress thread %v, unexpected budget %d\n",
      options.ranks, options.hosts, options.progress_thread,
      options.unexpected_budget);
  for (size_t index = 0; const Scene& scene : program.scenes) {
    absl::StrAppend(&text, "scene ", index++, ": ",
                    SceneKinds()[scene.kind].name, " in group ", scene.cast,
                    " on ranks");
    for (const Rank player : scene.players) {
      absl::StrAppend(&text, " ", program.casts[scene.cast][player.value()]);
    }
    text += "\n";
  }
  return text;
}

}  // namespace

std::string Tally::ToString() const {
  std::string text;
  for (const auto& [kind, count] : parts) {
    absl::StrAppendFormat(&text, "%-15s %9d parts completed, %8d cut short\n",
                          kind, count.completed, count.cut_short);
  }
  absl::StrAppendFormat(
      &text, "%d kills, %d partitions and %d shortages struck; checksum %08x\n",
      kills, partitions, shortages, checksum);
  if (stalled > 0) {
    absl::StrAppend(&text, stalled,
                    " runs needed a timeout after a shortage\n");
  }
  return text;
}

absl::Status RunSimulated(const Program& program, Tally& tally, bool trace) {
  const auto note = [&](const std::string& line) {
    tally.checksum = static_cast<uint32_t>(
        absl::ExtendCrc32c(absl::crc32c_t{tally.checksum}, line));
    if (trace) absl::FPrintF(stderr, "%s\n", line);
  };
  if (trace) absl::FPrintF(stderr, "%s", Describe(program));

  std::vector<Record> records(program.options.ranks);
  // The other half of the programs leave with groups and messages in hand.
  const bool settles = program.options.seed % 2 == 0;
  Settlement settlement(program.options.ranks);
  const auto report = testing::Simulate(program.options, [&](Job& job) {
    const int rank = job.world().rank().value();
    internal::Platform& clock =
        internal::RuntimeOf(*internal::StateOf(job))->platform();
    // In a third of the programs, messages that repeat are compressed.
    if (program.options.seed % 3 == 0) {
      const internal::Call call(*internal::RuntimeOf(*internal::StateOf(job)));
      call->p2p().compression().added_to_probes = std::chrono::seconds(1);
    }
    Record& record = records[rank];
    size_t noted = 0;
    const auto note_outcomes = [&] {
      for (; noted < record.outcomes.size(); ++noted) {
        note(absl::StrCat(clock.Now().count(), " ns: rank ", rank,
                          " ends scene ", record.outcomes[noted].scene, ": ",
                          record.outcomes[noted].status.ToString()));
      }
    };
    Play(
        std::move(job), program, record,
        [&](size_t /*scene*/) { note_outcomes(); },
        settles ? &settlement : nullptr);
    note_outcomes();
    note(absl::StrCat(
        clock.Now().count(), " ns: rank ", rank,
        record.quit ? " quits: " : " leaves: ", record.ending.ToString()));
    return absl::OkStatus();
  });
  PCOMM_RETURN_IF_ERROR(report.status());

  tally.kills += std::ssize(report->killed);
  tally.partitions += report->cut_off.empty() ? 0 : 1;
  tally.stalled += report->elapsed >= program.options.timeout ? 1 : 0;
  tally.shortages += std::ssize(report->short_of_memory);
  for (const Record& record : records) {
    for (const Record::Outcome& outcome : record.outcomes) {
      Tally::Parts& parts =
          tally.parts[SceneKinds()[program.scenes[outcome.scene].kind].name];
      ++(outcome.status.ok() ? parts.completed : parts.cut_short);
    }
  }
  return internal::InContext(
      absl::StrFormat("seed %d (killed {%s}, cut off {%s}, short {%s})",
                      program.options.seed, absl::StrJoin(report->killed, ", "),
                      absl::StrJoin(report->cut_off, ", "),
                      absl::StrJoin(report->short_of_memory, ", ")),
      Judge(program, records,
            {SetOf(report->killed), SetOf(report->cut_off),
             SetOf(report->short_of_memory)}));
}

}  // namespace pcomm::programs
