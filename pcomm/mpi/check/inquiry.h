#ifndef PCOMM_MPI_CHECK_INQUIRY_H_
#define PCOMM_MPI_CHECK_INQUIRY_H_

#include <list>
#include <set>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/request.h"
#include "pcomm/mpi/check/standstill.h"

namespace pcomm::mpi_internal::check {

// An inquiry collects the standstills of the ranks that this one waits for,
// directly or through others. Only a rank that stands still asks or answers,
// and it never waits for that.
class Inquiry {
 public:
  // `group` has the ranks of MPI_COMM_WORLD, and serves nothing else.
  explicit Inquiry(internal::Handle<internal::GroupState> group)
      : group_(std::move(group)) {}

  // Forgets what is known. Questions that are open stay so.
  void Restart() { known_.clear(); }

  // Answers questions, takes in answers, and asks on. Returns whether it has
  // learnt something.
  bool Advance(absl::FunctionRef<const Standstill&()> own);

  const Standstills& known() const { return known_; }

 private:
  enum Subject { kQuestion, kAnswer };

  struct Letter {
    int peer;
    std::string bytes;
    internal::Handle<internal::RequestState> transfer = nullptr;
  };

  void Post(int peer, Subject subject, std::string bytes);
  void StartReceives(Subject subject, std::list<Letter>& letters);
  void Learn(int rank, Standstill standstill);

  internal::Handle<internal::GroupState> group_;
  Standstills known_;
  std::set<int> asked_;
  std::list<Letter> outgoing_;
  std::list<Letter> answers_;
};

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_INQUIRY_H_
