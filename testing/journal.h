// The file through which a pcomm_test's launcher and its ranks talk. The
// launcher writes first, to say what to run. All ranks append to it as things
// happen, so it has their failures in order, and survives their deaths.

#ifndef PCOMM_TESTING_JOURNAL_H_
#define PCOMM_TESTING_JOURNAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::internal {

struct JournalEntry {
  enum class Kind : uint8_t {
    kPlan,     // `text` is the filter for the ranks.
    kStarted,  // Also for a suite's set-up, in the name of its first test.
    kFailed,   // `text` says where and why.
    kSkipped,  // Likewise.
    kEnded,    // The rank found no fault in the test.
  };

  Kind kind = Kind::kPlan;
  int rank = 0;
  std::string test = {};  // "Suite.Name", or empty before the first.
  std::string text = {};
  int64_t nanos = 0;  // When, on the steady clock. Append sets it.

  static auto Fields(auto& s) {
    return std::tie(s.kind, s.rank, s.test, s.text, s.nanos);
  }
};

class Journal {
 public:
  static absl::StatusOr<Journal> Create();
  // The one that this process's launcher made, if it did.
  static std::optional<Journal> Inherit();

  // The environment variable that lets a child inherit it.
  std::pair<std::string, std::string> variable() const;

  void Append(JournalEntry entry) const;
  std::vector<JournalEntry> Read() const;

 private:
  explicit Journal(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_JOURNAL_H_
