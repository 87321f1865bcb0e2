#include "testing/sim/faults.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"

namespace pcomm::internal {

Faults::Faults(std::shared_ptr<Scheduler> scheduler, std::vector<int> hosts,
               Nanos within, Nanos host_timeout)
    : scheduler_(std::move(scheduler)),
      hosts_(std::move(hosts)),
      within_(within),
      host_timeout_(host_timeout),
      refusals_due_(hosts_.size()) {}

void Faults::AtSomeMoment(std::function<void()> fault) {
  scheduler_->At(Nanos(scheduler_->Below(within_.count())), std::move(fault));
}

void Faults::Record(const std::string& event) {
  history_.push_back(
      absl::StrCat(event, " at ",
                   absl::FormatDuration(absl::FromChrono(scheduler_->now()))));
}

void Faults::PlanKills(int count, const std::function<bool(int)>& kill) {
  std::vector<int> living(hosts_.size());
  std::iota(living.begin(), living.end(), 0);
  for (; count > 0; --count, living.pop_back()) {
    std::swap(living[scheduler_->Below(living.size())], living.back());
    AtSomeMoment([this, kill, rank = living.back()] {
      if (!kill(rank)) return;
      killed_.push_back(rank);
      Record(absl::StrCat("rank ", rank, " killed"));
    });
  }
}

void Faults::PlanPartitions(int count, const std::function<void()>& notice) {
  for (; count > 0; --count) {
    std::vector<bool> sides(hosts_.back() + 1);
    for (size_t host = 1; host < sides.size(); ++host) {
      sides[host] = scheduler_->Below(2) == 0;
    }
    sides[1 + scheduler_->Below(sides.size() - 1)] = true;
    AtSomeMoment([this, notice, sides] {
      partitions_.push_back({scheduler_->now(), sides});
      scheduler_->At(scheduler_->now() + host_timeout_, notice);
      std::vector<size_t> beyond;
      for (size_t host = 0; host < sides.size(); ++host) {
        if (sides[host]) beyond.push_back(host);
      }
      Record(absl::StrCat("hosts {", absl::StrJoin(beyond, ", "), "} cut off"));
    });
  }
}

void Faults::PlanShortages(int count) {
  for (; count > 0; --count) {
    const size_t rank = scheduler_->Below(hosts_.size());
    AtSomeMoment([this, rank] { ++refusals_due_[rank]; });
  }
}

Nanos Faults::PartedSince(int rank, int other) const {
  for (const auto& [since, sides] : partitions_) {
    if (sides[hosts_[rank]] != sides[hosts_[other]]) return since;
  }
  return kForever;
}

std::vector<int> Faults::PartedFrom(int rank) const {
  std::vector<int> parted;
  for (int other = 0; std::cmp_less(other, hosts_.size()); ++other) {
    if (PartedSince(rank, other) != kForever) parted.push_back(other);
  }
  return parted;
}

absl::Status Faults::CheckMemory(int rank, const char* action) {
  if (refusals_due_[rank] == 0) return absl::OkStatus();
  --refusals_due_[rank];
  if (std::ranges::count(short_of_memory_, rank) == 0) {
    short_of_memory_.push_back(rank);
  }
  Record(absl::StrCat("rank ", rank, " refused memory"));
  return absl::ResourceExhaustedError(absl::StrCat(
      "rank ", rank, " cannot ", action, " memory (a simulated shortage)"));
}

}  // namespace pcomm::internal
