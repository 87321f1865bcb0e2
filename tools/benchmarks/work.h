// What every contestant does with a message. Out of line, so that all run the
// very same code.

#ifndef PCOMM_TOOLS_BENCHMARKS_WORK_H_
#define PCOMM_TOOLS_BENCHMARKS_WORK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace pcomm::race {

using Word = uint64_t;

inline constexpr std::array<size_t, 5> kLatencySizes = {8, 1 << 10, 4 << 10,
                                                        64 << 10, 1 << 20};

void WriteEveryWord(std::span<Word> words, Word serial);

// Ends the race unless the words are those of `serial`.
void ReadEveryWord(std::span<const Word> words, Word serial);

// Rank 0 sends and then receives; rank 1 answers.
template <typename Send, typename Receive>
void PingPong(int rank, int repeats, Send send, Receive receive) {
  for (int i = 0; i < repeats; ++i) {
    if (rank == 0) send(i);
    receive(i);
    if (rank != 0) send(i);
  }
}

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_WORK_H_
