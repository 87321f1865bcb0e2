#include "testing/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

constexpr char kVariable[] = "PCOMM_TEST_JOURNAL";

Descriptor OpenToAppend(const std::string& path) {
  return Descriptor(
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
}

// Empty if it cannot be read.
std::string ContentsOf(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return std::move(contents).str();
}

}  // namespace

absl::StatusOr<Journal> Journal::Create(const std::string& parent,
                                        std::string_view filter) {
  std::error_code ignored;
  std::string folder =
      std::filesystem::absolute(parent, ignored) / "pcomm-test-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return SystemError(absl::StrCat("create a folder in ", Quoted(parent)));
  }
  Journal journal(std::move(folder));
  if (!(std::ofstream(journal.PathOf("filter")) << filter << std::flush)) {
    return SystemError(absl::StrCat("write in ", Quoted(journal.folder_)));
  }
  return journal;
}

std::optional<Journal> Journal::Inherit() {
  const char* value = std::getenv(kVariable);
  if (value == nullptr) return std::nullopt;
  Journal journal(value);
  unsetenv(kVariable);  // It is not for the programs that a test starts.
  return journal;
}

std::pair<std::string, std::string> Journal::variable() const {
  return {kVariable, folder_};
}

absl::StatusOr<std::string> Journal::ReadFilter() const {
  std::string filter = ContentsOf(PathOf("filter"));
  if (!filter.empty()) return filter;
  return absl::FailedPreconditionError(absl::StrCat(
      "this host does not see ", Quoted(folder_),
      "; put Bazel's output base, or TEST_TMPDIR, on a file system that all "
      "hosts share"));
}

void Journal::Append(JournalEntry entry) const {
  entry.nanos = absl::GetCurrentTimeNanos();
  const std::string bytes = ToWire(entry);
  const Descriptor file = OpenToAppend(PathOf("entries", entry.rank));
  // A lost entry cannot make a test pass: that takes every rank's kEnded.
  std::ignore = write(file.get(), bytes.data(), bytes.size());
}

std::vector<JournalEntry> Journal::Read(int ranks) const {
  std::vector<JournalEntry> entries;
  for (int rank = 0; rank < ranks; ++rank) {
    const std::string bytes = ContentsOf(PathOf("entries", rank));
    WireReader reader(bytes);
    int64_t latest = 0;  // A clock that is set back must not reorder a rank's.
    for (JournalEntry entry; reader.Read(entry);) {
      entry.nanos = latest = std::max(latest + 1, entry.nanos);
      entries.push_back(entry);
    }
  }
  std::ranges::sort(entries, {}, &JournalEntry::nanos);
  return entries;
}

void Journal::KeepOutputOf(int rank) const {
  std::fflush(nullptr);
  const Descriptor file = OpenToAppend(PathOf("output", rank));
  dup2(file.get(), STDOUT_FILENO);
  dup2(file.get(), STDERR_FILENO);
  setlinebuf(stdout);
}

std::string Journal::ReadOutputOf(int rank) const {
  return ContentsOf(PathOf("output", rank));
}

void Journal::Delete() const {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Journal::PathOf(std::string_view kind, int rank) const {
  return absl::StrCat(folder_, "/", kind, rank);
}

}  // namespace pcomm::internal
