#ifndef PCOMM_MPI_COMM_H_
#define PCOMM_MPI_COMM_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/group.h"
#include "pcomm/mpi/attributes.h"
#include "pcomm/mpi/errhandler.h"
#include "pcomm/mpi/errors.h"
#include "pcomm/mpi/info.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/process.h"
#include "pcomm/mpi/process_group.h"
#include "pcomm/mpi/send_buffer.h"

namespace pcomm::mpi_internal {

struct Topology;

// A communicator is a group of the core. That of an intercommunicator has both
// sides, one after the other.
struct Comm final : ErrorScopeOf<Comm> {
  using Handle = MPI_Comm;
  static constexpr Kind kKind = Kind::kComm;
  static constexpr const char* kName = "communicator";
  static constexpr int kError = MPI_ERR_COMM;
  static constexpr const char* kNullName = "MPI_COMM_NULL";
  static Handle Null() { return MPI_COMM_NULL; }

  bool is_inter() const { return remote.get() != local.get(); }

  // These translate between the ranks that messages name, and the core's.
  Rank CoreRankOf(int peer) const { return Rank(first_remote + peer); }
  int PeerOf(Rank core_rank) const { return core_rank.value() - first_remote; }

  int WorldRankOf(Rank core_rank) const {
    const int own = core_rank.value() - first_local;
    return own >= 0 && own < size ? local->members()[own]
                                  : remote->members()[PeerOf(core_rank)];
  }

  // Returns a twin of the core's group, in which the face sends its own
  // messages.
  absl::StatusOr<GroupState*> Twin();

  // A failure in a revoked communicator gets that class. failures.cc defines
  // this.
  absl::Status Classify(const absl::Status& error) override;

  internal::Handle<GroupState> core;
  internal::Handle<GroupState> twin;  // It is made on first use.
  uint32_t persistent_exchanges = 0;
  int rank = 0;
  int size = 0;
  int remote_size = 0;
  // The two sides begin at these ranks of the core's group.
  int first_local = 0;
  int first_remote = 0;
  Ref<Group> local;
  Ref<Group> remote;  // It is the local group, but for an intercommunicator.

  std::string name;
  Attributes attributes;
  Info hints;
  std::shared_ptr<const Topology> topology;
  SendBuffer send_buffer;

  // These are ranks of the core's group, in the order in which this rank has
  // heard of their failure. The program has acknowledged the first so many.
  std::vector<Rank> failed;
  size_t acknowledged = 0;
  bool is_known_revoked = false;
};

void PredefineComms();

Comm& World();
Comm& Self();

// These give the two predefined communicators their groups in a job, and take
// them away.
absl::Status OpenComms(GroupState& world);
void CloseComms();

// Returns a communicator within `parent`. All members of both groups call this
// with the same `purpose`, and the groups are one but for an intercommunicator.
absl::StatusOr<Ref<Comm>> Derive(Comm& parent, const Ref<Group>& local,
                                 const Ref<Group>& remote,
                                 std::string_view purpose);

// Returns a communicator with the ranks and the error handler of `parent`. It
// takes no message.
absl::StatusOr<Ref<Comm>> NewTwinOf(Comm& parent, std::string_view purpose,
                                    internal::GroupKind kind);

// Returns the communicator of these ranks of `parent`, or none if this rank is
// not among them. It takes no message.
absl::StatusOr<Ref<Comm>> NewComm(Comm& parent, std::span<const int> ranks,
                                  std::string_view purpose);

// Returns MPI_COMM_NULL for no communicator.
MPI_Comm PublishComm(const Ref<Comm>& comm);

absl::Status CheckIntra(const Comm& comm);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_COMM_H_
