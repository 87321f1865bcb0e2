#include "testing/journal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

constexpr char kVariable[] = "PCOMM_TEST_JOURNAL";

}  // namespace

absl::StatusOr<Journal> Journal::Create() {
  PCOMM_ASSIGN_OR_RETURN(Descriptor file,
                         Descriptor::FromCall(memfd_create("pcomm-journal", 0),
                                              "create a memory file"));
  fcntl(file.get(), F_SETFL, O_APPEND);
  return Journal(std::move(file));
}

std::optional<Journal> Journal::Inherit() {
  const char* value = std::getenv(kVariable);
  int fd = -1;
  if (value == nullptr || !absl::SimpleAtoi(value, &fd)) return std::nullopt;
  // It is not for the programs that a test starts.
  unsetenv(kVariable);
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Journal(Descriptor(fd));
}

std::pair<std::string, std::string> Journal::variable() const {
  return {kVariable, std::to_string(file_.get())};
}

void Journal::Append(JournalEntry entry) const {
  entry.nanos = std::chrono::nanoseconds(
                    std::chrono::steady_clock::now().time_since_epoch())
                    .count();
  const std::string bytes = ToWire(entry);
  // A lost entry cannot make a test pass: that takes every rank's kEnded.
  std::ignore = write(file_.get(), bytes.data(), bytes.size());
}

std::vector<JournalEntry> Journal::Read() const {
  struct stat status{};
  fstat(file_.get(), &status);
  std::string bytes(status.st_size, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(file_.get(), bytes.data(), bytes.size(), 0), 0));
  std::vector<JournalEntry> entries;
  WireReader reader(bytes);
  for (JournalEntry entry; reader.Read(entry);) entries.push_back(entry);
  return entries;
}

}  // namespace pcomm::internal
