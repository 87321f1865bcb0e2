#include "tools/cli/doctor/pairs.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/exchange.h"
#include "pcomm/boot/starter.h"
#include "pcomm/pcomm.h"

namespace pcomm::cli {
namespace {

constexpr absl::Duration kDefaultPatience = absl::Seconds(20);
constexpr int kMostFailuresNamed = 4;  // By each rank.

// One rank's part of the report.
struct Testimony {
  std::string host;
  std::string carriers;  // A word for each message that came.
  std::string failures;  // Lines.

  static auto Fields(auto& s) {
    return std::tie(s.host, s.carriers, s.failures);
  }
};

// Both channels between this rank and another.
struct Pair {
  Rank peer;
  absl::StatusOr<Sender<int>> out;
  absl::StatusOr<Receiver<int>> in;
};

std::vector<Pair> SendToEach(Group& world) {
  std::vector<Pair> pairs;
  const int mine = world.rank().value();
  for (int other = 0; other < world.size(); ++other) {
    if (other == mine) continue;
    const Rank peer(other);
    Pair pair = {
        peer,
        world.OpenSender<int>(peer, "doctor", {.capacity = 1, .depth = 1}),
        world.OpenReceiver<int>(peer, "doctor")};
    if (pair.out.ok()) {
      const absl::Status sent = pair.out->Send({&mine, 1});
      if (!sent.ok()) pair.out = sent;
    }
    pairs.push_back(std::move(pair));
  }
  return pairs;
}

// Returns the carrier.
absl::StatusOr<std::string_view> HearFrom(Group& world, Pair& pair,
                                          absl::Duration timeout) {
  PCOMM_RETURN_IF_ERROR(pair.out.status());
  PCOMM_RETURN_IF_ERROR(pair.in.status());
  PCOMM_ASSIGN_OR_RETURN(const Message<int> message,
                         pair.in->Receive({.timeout = timeout}));
  if (message.span().size() != 1 || message.span()[0] != pair.peer.value()) {
    return absl::DataLossError("its message came changed");
  }
  return world.CarrierTo(pair.peer);
}

Testimony HearFromEach(Group& world, std::vector<Pair>& pairs,
                       absl::Duration patience) {
  const internal::JoinDeadline deadline(patience);
  Testimony testimony;
  int failed = 0;
  for (Pair& pair : pairs) {
    const auto carrier =
        HearFrom(world, pair, std::max(deadline.left(), absl::ZeroDuration()));
    if (carrier.ok()) {
      absl::StrAppend(&testimony.carriers, *carrier, " ");
    } else if (++failed <= kMostFailuresNamed) {
      absl::StrAppend(&testimony.failures, "rank ", world.rank(),
                      " does not hear rank ", pair.peer, ": ",
                      carrier.status().message(), "\n");
    }
  }
  if (failed > kMostFailuresNamed) {
    absl::StrAppend(&testimony.failures, "rank ", world.rank(),
                    " does not hear ", failed - kMostFailuresNamed, " more\n");
  }
  return testimony;
}

// "host NAME, ranks 0 1" if this is the first of them, or else nothing.
std::string HostHeading(const Group& world) {
  std::vector<int> ranks;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (world.HostOf(Rank(rank)) == world.HostOf(world.rank())) {
      ranks.push_back(rank);
    }
  }
  if (Rank(ranks.front()) != world.rank()) return "";
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, sizeof name - 1);
  return absl::StrCat("host ", name, ranks.size() == 1 ? ", rank " : ", ranks ",
                      absl::StrJoin(ranks, " "), "\n");
}

absl::StatusOr<JobReport> Combine(const std::vector<std::string>& texts) {
  JobReport report;
  std::map<std::string, int> messages;
  for (const std::string& text : texts) {
    const auto testimony = internal::FromWire<Testimony>(text);
    if (!testimony) return absl::DataLossError("a rank's report is malformed");
    if (!testimony->host.empty()) report.hosts.push_back(testimony->host);
    for (const std::string_view carrier :
         absl::StrSplit(testimony->carriers, ' ', absl::SkipEmpty())) {
      ++messages[std::string(carrier)];
    }
    for (const std::string_view line :
         absl::StrSplit(testimony->failures, '\n', absl::SkipEmpty())) {
      report.failures.emplace_back(line);
    }
  }
  for (const auto& [carrier, count] : messages) {
    absl::StrAppend(&report.carriers, report.carriers.empty() ? "" : ", ",
                    count, " by ", carrier);
  }
  return report;
}

}  // namespace

absl::StatusOr<JobReport> CheckPairs(
    const internal::Settings& settings,
    std::string (*describe_host)(const internal::Settings&, int ranks)) {
  // The thread goes on sending while this one waits for the launcher.
  PCOMM_ASSIGN_OR_RETURN(Job job, Job::Join({.progress_thread = true}));
  Group& world = job.world();
  const absl::Duration patience = settings.timeout == absl::InfiniteDuration()
                                      ? kDefaultPatience
                                      : settings.timeout;
  std::vector<Pair> pairs = SendToEach(world);
  Testimony testimony = HearFromEach(world, pairs, patience);
  if (describe_host != nullptr) {
    testimony.host = HostHeading(world);
    if (!testimony.host.empty()) {
      testimony.host += describe_host(settings, world.size());
    }
  }
  PCOMM_ASSIGN_OR_RETURN(const Bootstrap launcher,
                         internal::BootstrapFromStarter(settings));
  PCOMM_ASSIGN_OR_RETURN(
      const std::vector<std::string> texts,
      internal::Exchange(launcher, internal::ToWire(testimony)));
  PCOMM_ASSIGN_OR_RETURN(JobReport report, Combine(texts));
  report.rank = launcher.rank;
  if (report.failures.empty()) {
    PCOMM_RETURN_IF_ERROR(std::move(job).Leave({.timeout = patience}));
  }
  return report;
}

}  // namespace pcomm::cli
