// Contents that differ in every word of every message.

#ifndef TESTING_SUITE_PATTERN_H_
#define TESTING_SUITE_PATTERN_H_

#include <cstddef>
#include <cstdint>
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

absl::Status SendPattern(Sender<Word>& sender, int message, size_t count);
absl::Status ReceivePattern(Receiver<Word>& receiver, int message,
                            size_t count);

}  // namespace pcomm::suite

#endif  // TESTING_SUITE_PATTERN_H_
