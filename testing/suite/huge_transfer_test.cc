// Needs some 9 GiB of memory, so it runs only when asked for.

#include <sys/resource.h>

#include <cstdio>
#include <utility>
#include <vector>

#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE_ON(HugeTransfer, SetupsNamed({"Shm", "TwoHosts", "PutsOnTcp"}));

constexpr size_t kCount = (size_t{4} << 30) / sizeof(Word) + 12'345;

int64_t PeakKib() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST_P(HugeTransfer, ArrivesIntactWithLittleExtraMemory) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    std::vector<Word> words = Pattern(rig.rank(), kCount);
    const int64_t before = PeakKib();
    if (rig.rank() == 0) {
      ASSERT_OK(Send(world, Rank(1), Tag(0), words));
    } else {
      ASSERT_OK(ReceiveInto(world, Rank(0), Tag(0), words));
      EXPECT_OK(Verify(words, 0, kCount));
    }

    Fill(words, 2 + rig.rank());
    ASSERT_OK_AND_ASSIGN(auto region,
                         Region<Word>::Adopt(world, std::move(words)));
    auto pending =
        rig.rank() == 0
            ? StartSend(world, Rank(1), Tag(0), std::move(region))
            : StartReceive(world, Rank(0), Tag(0), std::move(region));
    ASSERT_OK(pending.Wait());
    ASSERT_OK_AND_ASSIGN(region, std::move(pending).Take());
    EXPECT_OK(Verify(region.span(), 2, kCount));

    const int64_t extra = PeakKib() - before;
    std::printf("rank %d: %ld KiB beside the buffer\n", rig.rank(), extra);
    EXPECT_LT(extra, 64 << 10);
  });
}

}  // namespace
}  // namespace pcomm::suite
