#include "tools/cli/doctor/pairs.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>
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
#include "pcomm/runtime/runtime.h"

namespace pcomm::cli {
namespace {

constexpr absl::Duration kDefaultPatience = absl::Seconds(20);
constexpr int kMostFailuresNamed = 4;  // By each rank.
// One message of each rank is this long, so that UCX names its protocol for it.
constexpr size_t kLargeCount = 16 << 10;

// One rank's part of the report.
struct Testimony {
  std::string host;
  std::string carriers;  // A word for each message that came.
  std::string failures;  // Lines.
  std::string links;     // Lines.

  static auto Fields(auto& s) {
    return std::tie(s.host, s.carriers, s.failures, s.links);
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
  const Rank far_peer((mine + world.size() / 2) % world.size());
  for (int other = 0; other < world.size(); ++other) {
    if (other == mine) continue;
    const Rank peer(other);
    const std::vector<int> message(peer == far_peer ? kLargeCount : 1, mine);
    Pair pair = {peer,
                 world.OpenSender<int>(
                     peer, "doctor", {.capacity = message.size(), .depth = 1}),
                 world.OpenReceiver<int>(peer, "doctor")};
    if (pair.out.ok()) {
      const absl::Status sent = pair.out->Send(message);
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
  if (message.span().empty() ||
      std::ranges::count(message.span(), pair.peer.value()) !=
          std::ssize(message.span())) {
    return absl::DataLossError("its message came changed");
  }
  return world.CarrierTo(pair.peer);
}

// Returns each line once, however many links it is true of.
std::string DescribeLinks(Job& job, std::vector<Pair>& pairs,
                          absl::Duration patience) {
  const internal::JoinDeadline deadline(patience);
  std::set<std::string> lines;
  for (Pair& pair : pairs) {
    // A failure is the peer's to report, as a message that did not come.
    if (pair.out.ok()) {
      pair.out
          ->Flush({.timeout = std::max(deadline.left(), absl::ZeroDuration())})
          .IgnoreError();
    }
    const internal::Call call(*internal::RuntimeOf(*internal::StateOf(job)));
    const int peer = pair.peer.value();
    for (const std::string_view line :
         absl::StrSplit(call->peers().CarrierTo(peer).DescribeLink(peer), '\n',
                        absl::SkipEmpty())) {
      lines.emplace(line);
    }
  }
  return absl::StrJoin(lines, "\n");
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
  std::map<std::string, int> links;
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
    for (const std::string_view line :
         absl::StrSplit(testimony->links, '\n', absl::SkipEmpty())) {
      ++links[std::string(line)];
    }
  }
  for (const auto& [line, count] : links) {
    report.links.push_back(
        absl::StrCat(count, count == 1 ? " rank: " : " ranks: ", line));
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
  testimony.links = DescribeLinks(job, pairs, patience);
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
