#ifndef PCOMM_MPI_PROCESS_GROUP_H_
#define PCOMM_MPI_PROCESS_GROUP_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mpi.h"
#include "pcomm/mpi/object.h"

namespace pcomm::mpi_internal {

// An MPI group is only a list of ranks of MPI_COMM_WORLD, and never changes.
class Group final : public Object {
 public:
  using Handle = MPI_Group;
  static constexpr Kind kKind = Kind::kGroup;
  static constexpr const char* kName = "group";
  static constexpr int kError = MPI_ERR_GROUP;

  explicit Group(std::vector<int> members) : members_(std::move(members)) {}

  const std::vector<int>& members() const { return members_; }
  int size() const { return static_cast<int>(members_.size()); }

  // Both return MPI_UNDEFINED for one that is no member.
  int RankOf(int world_rank) const;
  int own_rank() const;

 private:
  std::vector<int> members_;
  mutable absl::flat_hash_map<int, int> ranks_;  // It is filled on first use.
};

// Returns MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int Compare(const Group& a, const Group& b);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_PROCESS_GROUP_H_
