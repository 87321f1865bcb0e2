#ifndef PCOMM_BOOT_PMIX_CLIENT_H_
#define PCOMM_BOOT_PMIX_CLIENT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/boot/pmix/abi.h"

namespace pcomm::internal::pmix {

// Connects this process to its launcher's store of keys and values.
class Client {
 public:
  // `library` is a path, or a name for the dynamic loader to find.
  static absl::StatusOr<Client> Connect(const std::string& library);
  // A launcher takes an exit without this for a failure.
  void Disconnect() const { pmix_.finalize(nullptr, 0); }

  std::string_view job() const { return self_.job; }
  int rank() const { return static_cast<int>(self_.rank); }
  int size() const { return size_; }

  absl::Status Publish(const std::string& key, std::string bytes) const;

  // Waits for all ranks to call it. With `collect`, it also fetches all that
  // they have ever published. Returns false if the time ran out.
  absl::StatusOr<bool> Fence(absl::Duration limit, bool collect) const;

  // A Fence that collects must come first.
  absl::StatusOr<std::string> Read(int rank, const std::string& key) const;

  // Returns the other ranks whose `key` cannot be had within `limit`. It needs
  // no Fence.
  std::vector<int> RanksWithout(const std::string& key,
                                absl::Duration limit) const;

 private:
  Client() = default;

  absl::Status Check(Code code, std::string_view action) const;
  Process OfRank(uint32_t rank) const;

  Functions pmix_ = {};
  Process self_;
  int size_ = 0;
};

}  // namespace pcomm::internal::pmix

#endif  // PCOMM_BOOT_PMIX_CLIENT_H_
