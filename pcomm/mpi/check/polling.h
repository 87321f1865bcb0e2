#ifndef PCOMM_MPI_CHECK_POLLING_H_
#define PCOMM_MPI_CHECK_POLLING_H_

#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>

namespace pcomm::mpi_internal::check {

// Tells a rank that does nothing but test from one that computes between its
// tests.
class PollingDetector {
 public:
  using Clock = std::chrono::steady_clock;

  explicit PollingDetector(Clock::time_point now = {})
      : end_of_period_(now + kPeriod) {}

  // Notes a test that has found nothing. `visit` numbers all calls. Returns
  // whether the rank has been polling for some seconds.
  bool Note(uint64_t visit, Clock::time_point now) {
    if (visit != last_visit_ + 1) *this = PollingDetector(now);
    last_visit_ = visit;
    ++polls_;
    if (now >= end_of_period_) {
      const std::chrono::nanoseconds work = ProcessorTime();
      const bool was_idle =
          work_before_ && work - *work_before_ <= polls_ * kLongestPoll;
      idle_periods_ = was_idle ? idle_periods_ + 1 : 0;
      work_before_ = work;
      polls_ = 0;
      end_of_period_ = now + kPeriod;
    }
    return idle_periods_ >= kPeriods;
  }

 private:
  static constexpr std::chrono::milliseconds kPeriod{250};
  static constexpr int kPeriods = 8;
  static constexpr std::chrono::microseconds kLongestPoll{50};

  static std::chrono::nanoseconds ProcessorTime() {
    timespec time = {};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) +
           std::chrono::nanoseconds(time.tv_nsec);
  }

  Clock::time_point end_of_period_;
  uint64_t last_visit_ = 0;
  int64_t polls_ = 0;  // It counts those of this period.
  int idle_periods_ = 0;
  std::optional<std::chrono::nanoseconds> work_before_;
};

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_POLLING_H_
