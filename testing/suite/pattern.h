// Contents that differ in every word of every message.

#ifndef PCOMM_TESTING_SUITE_PATTERN_H_
#define PCOMM_TESTING_SUITE_PATTERN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/pcomm.h"

namespace pcomm::suite {

using Word = uint64_t;

void Fill(std::span<Word> words, int message);
std::vector<Word> Pattern(int message, size_t count);

// DataLoss unless `words` is that pattern.
absl::Status Verify(std::span<const Word> words, int message, size_t count);

// From the pool, or else in a vector of the caller's.
absl::StatusOr<Region<Word>> PatternRegion(Group& group, int message,
                                           size_t count, bool pooled = true);

// Receives a tagged message into a buffer of just its size.
absl::Status ReceivePattern(Group& group, std::optional<Rank> source,
                            std::optional<Tag> tag, int message, size_t count);

absl::Status SendPattern(Sender<Word>& sender, int message, size_t count);
absl::Status ReceivePattern(Receiver<Word>& receiver, int message,
                            size_t count);

}  // namespace pcomm::suite

#endif  // PCOMM_TESTING_SUITE_PATTERN_H_
