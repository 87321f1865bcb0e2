// A pcomm_binary for macros_test.cc. Each rank prints its place and its
// argument.

#include <cstdio>
#include <utility>

#include "pcomm/pcomm.h"

int main(int argc, char** argv) {
  if (argc != 2) return 3;
  pcomm::Job job = pcomm::Job::Join().value();
  std::printf("%d/%d %s\n", job.world().rank().value(), job.world().size(),
              argv[1]);
  return std::move(job).Leave().ok() ? 0 : 1;
}
