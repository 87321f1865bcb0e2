// This file has the groups of chapter 7.

#include "pcomm/mpi/process_group.h"

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal {
namespace {

absl::Status PublishGroup(std::vector<int> members, MPI_Group& newgroup) {
  newgroup = members.empty() ? MPI_GROUP_EMPTY
                             : Publish(*Make<Group>(std::move(members)));
  return absl::OkStatus();
}

// Appends the members of `a` that are in `b`, or else those that are not.
std::vector<int> Filter(const Group& a, const Group& b, bool are_in_b,
                        std::vector<int> members = {}) {
  for (const int member : a.members()) {
    if ((b.RankOf(member) != MPI_UNDEFINED) == are_in_b)
      members.push_back(member);
  }
  return members;
}

absl::Status CheckMember(const Group& group, int rank) {
  if (rank >= 0 && rank < group.size()) return absl::OkStatus();
  return Error(MPI_ERR_RANK, "there is no rank ", rank, " in a group of ",
               group.size());
}

// Collects distinct ranks of a group.
class Selection {
 public:
  explicit Selection(const Group& group)
      : group_(group), is_chosen_(group.size()) {}

  absl::Status AddList(int n, const int* ranks) {
    PCOMM_RETURN_IF_ERROR(CheckArray(ranks, n, "ranks"));
    for (const int rank : std::span(ranks, n)) PCOMM_RETURN_IF_ERROR(Add(rank));
    return absl::OkStatus();
  }

  absl::Status AddRanges(int n, const int (*ranges)[3]) {
    PCOMM_RETURN_IF_ERROR(CheckArray(ranges, n, "ranges"));
    for (const auto& [first, last, stride] : std::span(ranges, n)) {
      if (stride == 0 || (stride > 0 ? last < first : last > first)) {
        return Error(MPI_ERR_ARG, "a stride of ", stride,
                     " does not lead from rank ", first, " to ", last);
      }
      for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last;
           rank += stride) {
        PCOMM_RETURN_IF_ERROR(Add(static_cast<int>(rank)));
      }
    }
    return absl::OkStatus();
  }

  const std::vector<int>& chosen() const { return chosen_; }
  std::vector<int> Others() const {
    return Filter(group_, Group(chosen_), /*are_in_b=*/false);
  }

 private:
  absl::Status Add(int rank) {
    PCOMM_RETURN_IF_ERROR(CheckMember(group_, rank));
    if (is_chosen_[rank])
      return Error(MPI_ERR_RANK, "rank ", rank, " is listed twice");
    is_chosen_[rank] = true;
    chosen_.push_back(group_.members()[rank]);
    return absl::OkStatus();
  }

  const Group& group_;
  std::vector<bool> is_chosen_;
  std::vector<int> chosen_;
};

}  // namespace

int Group::RankOf(int world_rank) const {
  if (world_rank < size() && members_[world_rank] == world_rank)
    return world_rank;
  for (int rank = static_cast<int>(ranks_.size()); rank < size(); ++rank)
    ranks_[members_[rank]] = rank;
  const auto found = ranks_.find(world_rank);
  return found == ranks_.end() ? MPI_UNDEFINED : found->second;
}

int Group::own_rank() const { return RankOf(World().rank); }

int Compare(const Group& a, const Group& b) {
  if (a.members() == b.members()) return MPI_IDENT;
  return a.size() == b.size() && Filter(a, b, /*are_in_b=*/false).empty()
             ? MPI_SIMILAR
             : MPI_UNEQUAL;
}

absl::Status GroupSize(const Group& group, int& size) {
  return Return(size, group.size());
}

absl::Status GroupRank(const Group& group, int& rank) {
  return Return(rank, group.own_rank());
}

absl::Status GroupCompare(const Group& a, const Group& b, int& result) {
  return Return(result, Compare(a, b));
}

absl::Status GroupTranslateRanks(const Group& from, int n, const int* ranks,
                                 const Group& to, int* results) {
  PCOMM_RETURN_IF_ERROR(CheckArray(ranks, n, "ranks1"));
  PCOMM_RETURN_IF_ERROR(CheckArray(results, n, "ranks2"));
  for (int i = 0; i < n; ++i) {
    if (ranks[i] != MPI_PROC_NULL)
      PCOMM_RETURN_IF_ERROR(CheckMember(from, ranks[i]));
    results[i] = ranks[i] == MPI_PROC_NULL
                     ? MPI_PROC_NULL
                     : to.RankOf(from.members()[ranks[i]]);
  }
  return absl::OkStatus();
}

absl::Status GroupUnion(const Group& first, const Group& second,
                        MPI_Group& newgroup) {
  return PublishGroup(
      Filter(second, first, /*are_in_b=*/false, first.members()), newgroup);
}

absl::Status GroupIntersection(const Group& a, const Group& b,
                               MPI_Group& newgroup) {
  return PublishGroup(Filter(a, b, /*are_in_b=*/true), newgroup);
}

absl::Status GroupDifference(const Group& a, const Group& b,
                             MPI_Group& newgroup) {
  return PublishGroup(Filter(a, b, /*are_in_b=*/false), newgroup);
}

absl::Status GroupIncl(const Group& group, int n, const int* ranks,
                       MPI_Group& newgroup) {
  Selection selection(group);
  PCOMM_RETURN_IF_ERROR(selection.AddList(n, ranks));
  return PublishGroup(selection.chosen(), newgroup);
}

absl::Status GroupExcl(const Group& group, int n, const int* ranks,
                       MPI_Group& newgroup) {
  Selection selection(group);
  PCOMM_RETURN_IF_ERROR(selection.AddList(n, ranks));
  return PublishGroup(selection.Others(), newgroup);
}

absl::Status GroupRangeIncl(const Group& group, int n, const int (*ranges)[3],
                            MPI_Group& newgroup) {
  Selection selection(group);
  PCOMM_RETURN_IF_ERROR(selection.AddRanges(n, ranges));
  return PublishGroup(selection.chosen(), newgroup);
}

absl::Status GroupRangeExcl(const Group& group, int n, const int (*ranges)[3],
                            MPI_Group& newgroup) {
  Selection selection(group);
  PCOMM_RETURN_IF_ERROR(selection.AddRanges(n, ranges));
  return PublishGroup(selection.Others(), newgroup);
}

absl::Status GroupFree(MPI_Group& group) {
  // A constructor may have returned the empty group.
  if (group != MPI_GROUP_EMPTY) {
    PCOMM_ASSIGN_OR_RETURN(Group* const found, FindToFree<Group>(group));
    Retire(*found);
  }
  group = MPI_GROUP_NULL;
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
