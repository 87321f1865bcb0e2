#include <iostream>
#include <utility>

#include "pcomm/pcomm.h"

int main() {
  absl::StatusOr<pcomm::Job> job = pcomm::Job::Join();
  if (!job.ok()) {
    std::cerr << job.status() << "\n";
    return 1;
  }
  std::cout << "rank " << job->world().rank() << "\n";
  return std::move(*job).Leave().ok() ? 0 : 1;
}
