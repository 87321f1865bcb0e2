#include <mpi.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "pcomm/base/fence.h"
#include "tools/benchmarks/floors.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

constexpr size_t kLineWords = 8;

// Zeroed, aligned, and shared by both ranks until the race ends.
Word* SharedWords(int rank, size_t count) {
  constexpr size_t kPage = 4096;
  const size_t bytes = count * sizeof(Word) + kPage;
  char* start = nullptr;
  MPI_Win window = nullptr;
  MPI_Win_allocate_shared(rank == 0 ? static_cast<MPI_Aint>(bytes) : 0, 1,
                          MPI_INFO_NULL, MPI_COMM_WORLD,
                          static_cast<void*>(&start), &window);
  MPI_Aint size = 0;
  int unit = 0;
  MPI_Win_shared_query(window, 0, &size, &unit, static_cast<void*>(&start));
  if (rank == 0) std::memset(start, 0, bytes);
  MPI_Barrier(MPI_COMM_WORLD);
  return reinterpret_cast<Word*>(start + kPage -
                                 std::bit_cast<uintptr_t>(start) % kPage);
}

// A small message shares its flag's cache line.
class Ring {
 public:
  Ring(int rank, size_t words, size_t slots)
      : words_(words),
        payload_(words < kLineWords ? 1 : kLineWords),
        stride_((payload_ + words + kLineWords - 1) / kLineWords * kLineWords),
        mask_(slots - 1),
        memory_(SharedWords(rank, slots * stride_ + 2 * kLineWords)) {}

  void Send(Word serial) {
    Word* const slot = Slot(count_++);
    WriteEveryWord({slot + payload_, words_}, serial);
    std::atomic_ref(*slot).store(count_, std::memory_order_release);
  }
  void Receive(Word serial) {
    Word* const slot = Slot(count_++);
    while (std::atomic_ref(*slot).load(std::memory_order_acquire) != count_) {
      internal::CpuRelax();
    }
    ReadEveryWord({slot + payload_, words_}, serial);
  }

  // Credits, for a stream. The sender looks only when it has used up the last.
  void AwaitRoom(Word most_in_flight) {
    while (count_ - freed_ > most_in_flight) {
      freed_ = std::atomic_ref(*memory_).load(std::memory_order_acquire);
    }
  }
  void Free() {
    std::atomic_ref(*memory_).store(count_, std::memory_order_release);
  }

 private:
  Word* Slot(Word index) const {
    return memory_ + 2 * kLineWords + (index & mask_) * stride_;
  }

  size_t words_;
  size_t payload_;
  size_t stride_;
  size_t mask_;
  Word* memory_;
  Word count_ = 0;
  Word freed_ = 0;
};

}  // namespace

Contestant BareRingPingPong(int rank, size_t bytes) {
  const auto out = std::make_shared<Ring>(rank, bytes / sizeof(Word), 2);
  const auto back = std::make_shared<Ring>(rank, bytes / sizeof(Word), 2);
  return {Team::kFloor, [=](int repeats) {
            Ring& mine = rank == 0 ? *out : *back;
            Ring& theirs = rank == 0 ? *back : *out;
            PingPong(
                rank, repeats, [&](Word i) { mine.Send(i); },
                [&](Word i) { theirs.Receive(i); });
          }};
}

Contestant BareRingStream(int rank, int slots) {
  const auto ring = std::make_shared<Ring>(rank, 1, slots);
  return {Team::kFloor, [=](int repeats) {
            if (rank == 0) {
              for (int i = 0; i < repeats; ++i) {
                ring->AwaitRoom(slots - 1);
                ring->Send(i);
              }
              return ring->AwaitRoom(0);
            }
            for (int i = 0; i < repeats; ++i) {
              ring->Receive(i);
              ring->Free();
            }
          }};
}

}  // namespace pcomm::race
