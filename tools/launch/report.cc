#include "tools/launch/report.h"

#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <tuple>

#include "pcomm/base/wire.h"

namespace pcomm::launch {
namespace {

// `ranks` wait statuses follow it.
struct Head {
  absl::StatusCode code = absl::StatusCode::kOk;
  std::string error;
  Failure failure = {.rank = -1, .cause = ""};
  int interrupt = 0;
  int has_lost_output = 0;
  int ranks = 0;

  static auto Fields(auto& s) {
    return std::tie(s.code, s.error, s.failure.rank, s.failure.cause,
                    s.failure.exit_code, s.interrupt, s.has_lost_output,
                    s.ranks);
  }
};

size_t SizeOf(const internal::Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

}  // namespace

void WriteReport(const absl::StatusOr<Outcome>& result,
                 const internal::Descriptor& file) {
  const Outcome outcome = result.value_or(Outcome());
  Head head;
  head.code = result.status().code();
  head.error = result.status().message();
  head.failure = outcome.failure.value_or(head.failure);
  head.interrupt = outcome.interrupt;
  head.has_lost_output = outcome.has_lost_output ? 1 : 0;
  head.ranks = static_cast<int>(outcome.wait_statuses.size());
  std::string bytes = internal::ToWire(head);
  for (const int status : outcome.wait_statuses) {
    internal::WireWriter(bytes).Write(status);
  }
  // The reader notices a report that is missing or cut short.
  std::ignore = write(file.get(), bytes.data(), bytes.size());
}

bool HasReport(const internal::Descriptor& file) { return SizeOf(file) > 0; }

absl::StatusOr<Outcome> ReadReport(const internal::Descriptor& file) {
  std::string bytes(SizeOf(file), '\0');
  internal::WireReader reader(bytes);
  Head head;
  bool whole =
      pread(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
      reader.Read(head);
  Outcome outcome;
  outcome.wait_statuses.resize(head.ranks);
  for (int& status : outcome.wait_statuses) {
    whole = whole && reader.Read(status);
  }
  if (!whole) {
    return absl::AbortedError("the process that supervised the ranks died");
  }
  if (head.code != absl::StatusCode::kOk) {
    return absl::Status(head.code, head.error);
  }
  if (head.failure.rank >= 0) outcome.failure = head.failure;
  outcome.interrupt = head.interrupt;
  outcome.has_lost_output = head.has_lost_output != 0;
  return outcome;
}

}  // namespace pcomm::launch
