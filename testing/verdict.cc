#include "testing/verdict.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pcomm/telemetry/wait_description.h"
#include "testing/cluster.h"

namespace pcomm::internal {
namespace {

using Kind = JournalEntry::Kind;

// All that the ranks wrote about one test.
struct Record {
  std::string test;
  int64_t first_nanos = 0;
  int64_t last_nanos = 0;
  std::set<int> ended = {};
  std::map<int, std::string> skips = {};
  std::vector<std::string> failures = {};
};

std::vector<Record> Collate(std::span<const JournalEntry> entries) {
  std::vector<Record> records;
  std::map<std::string, size_t> positions;
  for (const JournalEntry& entry : entries) {
    if (entry.test.empty() && entry.kind != Kind::kFailed) continue;
    const auto [position, is_new] =
        positions.emplace(entry.test, records.size());
    if (is_new) {
      records.push_back(
          {entry.test.empty() ? kOutsideAnyTest : entry.test, entry.nanos});
    }
    Record& record = records[position->second];
    record.last_nanos = entry.nanos;
    const std::string message =
        absl::StrCat("rank ", entry.rank, ": ", entry.text);
    if (entry.kind == Kind::kEnded) record.ended.insert(entry.rank);
    if (entry.kind == Kind::kSkipped) record.skips[entry.rank] = message;
    if (entry.kind == Kind::kFailed) record.failures.push_back(message);
  }
  return records;
}

// Empty unless time ran out.
std::string ExplainOverdue(std::span<const JournalEntry> entries,
                           size_t ranks) {
  if (std::ranges::count(entries, Kind::kOverdue, &JournalEntry::kind) == 0) {
    return "";
  }
  std::vector<std::vector<WaitDescription>> waits(ranks);
  for (const JournalEntry& entry : entries) {
    if (entry.kind != Kind::kWaits) continue;
    WaitDescription& wait =
        waits.at(entry.rank)
            .emplace_back(WaitDescription{entry.text, entry.hint});
    for (const std::string_view text : absl::StrSplit(entry.peers, ' ')) {
      if (int peer = 0; absl::SimpleAtoi(text, &peer)) {
        wait.peers.push_back(peer);
      }
    }
  }
  return "the test ran out of time\n" + ExplainHang(waits);
}

Verdict Failed(const Record& record, const launch::Outcome& outcome) {
  Verdict verdict{record.test, Verdict::Result::kFailed, record.failures};
  std::vector<int> unfinished;
  for (int rank = 0; rank < std::ssize(outcome.wait_statuses); ++rank) {
    if (!record.ended.contains(rank)) unfinished.push_back(rank);
  }
  std::vector<std::string>& messages = verdict.messages;
  const auto& failure = outcome.failure;
  if (outcome.interrupt != 0) {
    messages.push_back(absl::StrCat(
        "interrupted (", strsignal(outcome.interrupt),
        "); ranks that had not finished: ", absl::StrJoin(unfinished, ", ")));
  } else if (failure.has_value() && failure->rank == kClusterLauncher) {
    messages.push_back(absl::StrCat("the cluster's launcher ", failure->cause,
                                    record.test == kOutsideAnyTest
                                        ? "; see the log"
                                        : "; ranks that had not finished: " +
                                              absl::StrJoin(unfinished, ", ")));
  } else if (failure.has_value()) {
    // A rank that exits because its test has failed adds nothing by that.
    const std::string own = absl::StrCat("rank ", failure->rank, ": ");
    if (WIFSIGNALED(outcome.wait_statuses[failure->rank]) ||
        std::ranges::none_of(messages, [&](const std::string& message) {
          return message.starts_with(own);
        })) {
      messages.insert(messages.begin(), absl::StrCat("rank ", failure->rank,
                                                     " ", failure->cause));
    }
  } else if (messages.empty()) {
    messages.push_back(absl::StrCat("ranks that exited in mid-test: ",
                                    absl::StrJoin(unfinished, ", ")));
  }
  return verdict;
}

}  // namespace

std::vector<Verdict> Judge(std::span<const JournalEntry> entries,
                           const launch::Outcome& outcome) {
  const size_t ranks = outcome.wait_statuses.size();
  std::vector<Verdict> verdicts;
  for (const Record& record : Collate(entries)) {
    const bool failed = !record.failures.empty() || record.ended.size() < ranks;
    if (failed) {
      const std::string overdue = ExplainOverdue(entries, ranks);
      verdicts.push_back(
          overdue.empty()
              ? Failed(record, outcome)
              : Verdict{record.test, Verdict::Result::kFailed, {overdue}});
    } else if (record.skips.size() == ranks) {
      verdicts.push_back(
          {record.test, Verdict::Result::kSkipped, {record.skips.at(0)}});
    } else {
      verdicts.push_back({record.test});
    }
    verdicts.back().seconds =
        1e-9 * static_cast<double>(record.last_nanos - record.first_nanos);
    if (failed) return verdicts;
  }
  if (outcome.failure.has_value() || outcome.interrupt != 0) {
    verdicts.push_back(Failed({kOutsideAnyTest}, outcome));
  }
  return verdicts;
}

}  // namespace pcomm::internal
