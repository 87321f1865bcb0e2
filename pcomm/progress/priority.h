#ifndef PCOMM_PROGRESS_PRIORITY_H_
#define PCOMM_PROGRESS_PRIORITY_H_

namespace pcomm::internal {

// Says when a callback may run. Of each priority, one runs at a time.
enum class Priority {
  // It runs ahead of the others, and on the progress thread too.
  kImmediate,
  // It runs only within a blocking call or Job::Poll.
  kQueued,
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_PRIORITY_H_
