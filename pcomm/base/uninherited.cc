#include "pcomm/base/uninherited.h"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {
namespace {

// A fork holds the mutex, and so falls before or after each change.
struct Register {
  static Register& Get() {
    static absl::NoDestructor<Register> instance;
    return *instance;
  }

  Register() {
    pthread_atfork([] { Get().mutex.lock(); }, [] { Get().mutex.unlock(); },
                   [] { Get().CloseAllAndUnlock(); });
  }

  void CloseAllAndUnlock() {
    for (size_t fd = 0; fd < is_open.size(); ++fd) {
      if (is_open[fd]) close(static_cast<int>(fd));
    }
    is_open.clear();
    mutex.unlock();
  }

  std::mutex mutex;
  std::vector<bool> is_open;
};

}  // namespace

absl::StatusOr<Uninherited> Uninherited::FromCall(absl::FunctionRef<int()> open,
                                                  std::string_view action) {
  Register& all = Register::Get();
  const std::lock_guard lock(all.mutex);
  const int fd = open();
  if (fd < 0) return SystemError(action);
  if (std::cmp_greater_equal(fd, all.is_open.size())) {
    all.is_open.resize(fd + 1);
  }
  all.is_open[fd] = true;
  Uninherited opened;
  opened.fd_ = fd;
  return opened;
}

Uninherited::~Uninherited() {
  if (fd_ < 0) return;
  Register& all = Register::Get();
  const std::lock_guard lock(all.mutex);
  all.is_open[fd_] = false;
  close(fd_);
}

}  // namespace pcomm::internal
