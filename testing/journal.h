// The folder through which a pcomm_test's first process and its ranks talk. The
// former says what to run. Each rank appends to a file of its own as things
// happen, which survives its death and works on a network file system.

#ifndef PCOMM_TESTING_JOURNAL_H_
#define PCOMM_TESTING_JOURNAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace pcomm::internal {

struct JournalEntry {
  enum class Kind : uint8_t {
    kStarted,  // Also for a suite's set-up, in the name of its first test.
    kFailed,   // `text` says where and why.
    kSkipped,  // Likewise.
    kEnded,    // The rank found no fault in the test.
    kOverdue,  // Time ran out. Entries of the next kind follow.
    kWaits,    // `text` says for what, `hint` why, and `peers` on whom.
  };

  Kind kind = Kind::kStarted;
  int rank = 0;
  std::string test = {};  // "Suite.Name", or empty before the first.
  std::string text = {};
  std::string hint = {};
  std::string peers = {};  // With spaces between them.
  int64_t nanos = 0;       // When, by the wall clock. Append sets it.

  static auto Fields(auto& s) {
    return std::tie(s.kind, s.rank, s.test, s.text, s.hint, s.peers, s.nanos);
  }
};

class Journal {
 public:
  // In a new folder within `parent`. `filter` selects the tests to run.
  static absl::StatusOr<Journal> Create(const std::string& parent,
                                        std::string_view filter);
  // The one that was made for this process, if it is a rank.
  static std::optional<Journal> Inherit();

  // The environment variable that lets a rank inherit it.
  std::pair<std::string, std::string> variable() const;

  absl::StatusOr<std::string> ReadFilter() const;
  void Append(JournalEntry entry) const;
  // The entries of all `ranks`, in the order of time.
  std::vector<JournalEntry> Read(int ranks) const;

  // A cluster's launcher may mix or drop the ranks' output. So a rank sends all
  // its own here, to be read when it has ended.
  void KeepOutputOf(int rank) const;
  std::string ReadOutputOf(int rank) const;

  void Delete() const;

 private:
  explicit Journal(std::string folder) : folder_(std::move(folder)) {}

  std::string PathOf(std::string_view kind, int rank = 0) const;

  std::string folder_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_JOURNAL_H_
