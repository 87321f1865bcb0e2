// The ledger knows this rank's operations, as far as other ranks may wait for
// them.

#ifndef PCOMM_MPI_CHECK_LEDGER_H_
#define PCOMM_MPI_CHECK_LEDGER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "pcomm/mpi/check/standstill.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal::check {

// An operation is a checked request. It is in the ledger from its construction
// until Settle.
class Operation : public Request {
 public:
  ~Operation() override { Settle(); }

  Operation* operation() final { return this; }

  // Returns what it needs of other ranks.
  virtual Need Describe() const = 0;

  // Adds it to the offers, or to the tallies if it has ended unseen. This
  // changes nothing, since another thread may wait for it.
  virtual void AddTo(std::vector<Offer>& offers,
                     absl::btree_map<int, Tally>& tallies) = 0;

  // The program has freed its request, so its buffer is watched no more.
  virtual absl::Status LetGo() = 0;

  // Returns whether the core has done all that it waits for.
  bool IsReady();

 protected:
  explicit Operation(Comm& comm);

  void Settle();
};

class Ledger {
 public:
  // Returns all but the call and its needs.
  Standstill Snapshot() const;

  // Keeps an operation going that no request of the program holds.
  void KeepSend(Ref<Request> send);
  void KeepReceive(Ref<Request> receive);

  // Hands those receives their messages. The program may learn of their end by
  // any later call.
  void SweepFreed();

  // Returns once those sends have been received.
  absl::Status AwaitKeptSends();

  absl::flat_hash_set<Operation*> operations;
  absl::btree_map<int, Tally> tallies;
  absl::btree_map<uint64_t, uint64_t> collectives_entered;  // It is by context.
  uint64_t last_serial = 0;

 private:
  KeptRequests kept_sends_;
  std::vector<Ref<Request>> kept_receives_;
};

Ledger& TheLedger();

// `peer` is a rank of the communicator or MPI_ANY_SOURCE.
Offer OfferFor(Offer::Kind kind, const Comm& comm, int peer, int tag);
Need NeedFor(const Offer& offer, const Comm& comm, Step step);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_LEDGER_H_
