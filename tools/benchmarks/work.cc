#include "tools/benchmarks/work.h"

#include "absl/status/status.h"
#include "tools/benchmarks/contest.h"

namespace pcomm::race {

void WriteEveryWord(std::span<Word> words, Word serial) {
  for (Word& word : words) word = serial++;
}

void ReadEveryWord(std::span<const Word> words, Word serial) {
  Word sum = 0;
  for (const Word word : words) sum += word;
  const Word count = words.size();
  if (sum != count * serial + count * (count - 1) / 2) {
    Abort(absl::DataLossError("a message arrived with the wrong contents"));
  }
}

}  // namespace pcomm::race
