#ifndef PCOMM_PROGRESS_REQUEST_H_
#define PCOMM_PROGRESS_REQUEST_H_

#include <utility>

#include "absl/status/status.h"
#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

// What a caller keeps of a send or a receive. Ready once that has ended.
class Request : public Waitable {
 public:
  bool Ready() override { return ended_; }

  bool ended() const { return ended_; }
  const absl::Status& status() const { return status_; }

  void End(absl::Status status) {
    status_ = std::move(status);
    ended_ = true;
    Signal();
  }
  void Restart() { ended_ = false; }

 private:
  absl::Status status_;
  bool ended_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_REQUEST_H_
