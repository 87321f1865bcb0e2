// In PMI-1 a rank inherits a socket to its launcher. It sends a line of fields,
// and the launcher answers with one:
//
//   cmd=init pmi_version=1 pmi_subversion=1   cmd=response_to_init rc=0
//   cmd=get_maxes                             cmd=maxes vallen_max=1024
//   cmd=get_my_kvsname                        cmd=my_kvsname kvsname=S
//   cmd=get_appnum                            cmd=appnum appnum=0
//   cmd=put kvsname=S key=K value=V           cmd=put_result rc=0
//   cmd=barrier_in                            cmd=barrier_out
//   cmd=get kvsname=S key=K                   cmd=get_result rc=0 value=V
//   cmd=finalize                              cmd=finalize_ack
//   cmd=abort exitcode=3                      (none; it ends the job)
//
// After a barrier, all ranks can get what any has put before it.

#ifndef PCOMM_BOOT_PMI_CLIENT_H_
#define PCOMM_BOOT_PMI_CLIENT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/boot/deadline.h"

namespace pcomm::internal::pmi {

// After an error, the client may be out of step with the launcher.
class Client {
 public:
  // Leaves `inherited` open.
  static absl::StatusOr<Client> Connect(int inherited,
                                        const JoinDeadline& deadline);

  int application_number() const { return application_number_; }
  // Put takes at most this many bytes, and at least one.
  size_t max_value_size() const { return max_value_size_; }

  absl::Status Put(std::string_view key, std::string_view bytes,
                   const JoinDeadline& deadline);
  absl::Status Barrier(const JoinDeadline& deadline);
  absl::StatusOr<std::string> Get(std::string_view key,
                                  const JoinDeadline& deadline);
  absl::Status Finalize(const JoinDeadline& deadline);
  absl::Status Abort(int exit_code);

 private:
  explicit Client(Descriptor socket) : socket_(std::move(socket)) {}

  absl::Status Send(std::string_view command);
  absl::StatusOr<std::string> ReadLine(const JoinDeadline& deadline);
  // Returns the answer, if it is of the `expected` kind and reports no error.
  absl::StatusOr<std::string> Ask(std::string_view command,
                                  std::string_view expected,
                                  const JoinDeadline& deadline);

  Descriptor socket_;
  std::string store_;
  int application_number_ = 0;
  size_t max_value_size_ = 0;
};

}  // namespace pcomm::internal::pmi

#endif  // PCOMM_BOOT_PMI_CLIENT_H_
