#ifndef PCOMM_MPI_CHECK_CLAIM_H_
#define PCOMM_MPI_CHECK_CLAIM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/mpi/check/footprint.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/check/signature.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal::check {

// A claim is an operation's hold on a buffer of the program. While it lasts, no
// other operation may write to those bytes, nor read them if this one writes.
class Claim {
 public:
  enum Use { kReads, kWrites };

  // Returns null for an empty buffer.
  static absl::StatusOr<std::unique_ptr<Claim>> Take(const TypedData& buffer,
                                                     Use use,
                                                     const Caller& caller);

  // Does the same, but lets other operations use the buffer too.
  static absl::StatusOr<std::unique_ptr<Claim>> TakeShared(
      const TypedData& buffer, Use use, const Caller& caller);

  // Ends all claims, at the end of MPI.
  static void ForgetAll();

  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  // Notes what the buffer holds, which must not change until Verify.
  void Freeze();

  // Fails if the buffer has changed since Freeze, or is gone. Only the first
  // call looks.
  absl::Status Verify();

 private:
  Claim(const TypedData& buffer, Use use, const Caller& caller);

  uint32_t Checksum() const;
  absl::Status CheckRivals(Use use);
  bool IsToleratedBeside(const Claim& rival) const;
  std::string Line() const;

  const Data data_;
  const Signature signature_;
  const Footprint footprint_;
  const Use use_;
  const Caller caller_;
  const uint64_t visit_ = VisitCount();
  std::optional<uint32_t> checksum_;
  bool is_listed_ = false;
  bool is_verified_ = false;
  // Another operation overlaps it, and so may change it.
  bool is_shared_ = false;
};

using Claims = std::vector<std::shared_ptr<Claim>>;

// Returns the first failure of Verify.
absl::Status VerifyAll(const Claims& claims);

// Returns a request that ends with `inner`, and then verifies the claims. It
// concludes a persistent one.
Ref<Request> HoldClaims(Request& inner, Claims claims);

// Gives the program a handle of `outer`, in place of the one that it was about
// to get.
void Substitute(MPI_Request& handle, Request& outer);

// Fails if memory in one piece cannot be a variable on this thread's stack.
// `line` names the call that has passed it.
absl::Status CheckOnStack(const void* begin, size_t size,
                          absl::FunctionRef<std::string()> line);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_CLAIM_H_
