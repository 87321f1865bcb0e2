#ifndef PCOMM_ENGINE_MAIL_COMPLETION_H_
#define PCOMM_ENGINE_MAIL_COMPLETION_H_

#include <utility>

#include "absl/status/status.h"
#include "pcomm/engine/waitable.h"

namespace pcomm::internal {

// What a caller keeps of a send or a receive. Ready once that has ended.
class Completion : public Waitable {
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

#endif  // PCOMM_ENGINE_MAIL_COMPLETION_H_
