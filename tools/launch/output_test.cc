#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pcomm/base/system_limits.h"
#include "tools/launch/test_support.h"

namespace pcomm::launch {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

TEST(OutputTest, LinesStayWholeThoughWrittenInPieces) {
  const auto result =
      Launcher({.ranks = 3, .line_grace = absl::Hours(1)}, [](int rank) {
        const std::string piece(3000, static_cast<char>('a' + rank));
        for (int line = 0; line < 50; ++line) {
          Print(piece);
          Barrier();
          Print(piece + "\n");
        }
        return 0;
      }).Finish();
  std::map<char, int> whole_lines;
  for (const std::string& line : Lines(result.out)) {
    whole_lines[line[0]] += line == std::string(6000, line[0]) ? 1 : 0;
  }
  EXPECT_THAT(whole_lines,
              ElementsAre(Pair('a', 50), Pair('b', 50), Pair('c', 50)));
}

TEST(OutputTest, UnfinishedLinesOfTwoRanksAreKeptApart) {
  const auto result = Launcher({.ranks = 2}, [](int rank) {
                        Print(absl::StrCat("last of ", rank));
                        return 0;
                      }).Finish();
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("last of 0", "last of 1"));
}

TEST(OutputTest, OneRanksBytesPassUnchanged) {
  std::string bytes(3 << 20, '\0');
  bytes[100] = '\n';
  const auto result = Launcher({.ranks = 1}, [&](int) {
                        Print(bytes);
                        std::fputs("apart\n", stderr);
                        return 0;
                      }).Finish();
  EXPECT_TRUE(result.out == bytes);
  EXPECT_EQ(result.error, "apart\n");
}

TEST(OutputTest, AnEndlessLineIsNotHeldAndAClosedReaderEndsIt) {
  Subprocess launcher = Launcher({.ranks = 1}, [](int) -> int {
    while (true) Print(std::string(4096, 'x'));
  });
  launcher.CloseOutput();
  EXPECT_EQ(launcher.Finish().exit_code, 128 + SIGPIPE);
}

TEST(OutputTest, AStalledReaderHoldsBackTheRankButNotTheLauncher) {
  int held_back[2];
  ASSERT_EQ(pipe(held_back), 0);
  Subprocess launcher = Launcher({.ranks = 1}, [&](int) {
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    const std::string text(4096, 'x');
    size_t total = 0;
    for (int round = 0; round < 100; ++round) {
      while (write(STDOUT_FILENO, text.data(), text.size()) > 0) {
        total += text.size();
      }
      Barrier();  // The launcher still answers, and has had its chance to read.
    }
    return write(held_back[1], &total, sizeof total) > 0 ? 0 : 1;
  });
  size_t total = 0;
  ASSERT_GT(read(held_back[0], &total, sizeof total), 0);
  EXPECT_LT(total, 4 << 20);
  EXPECT_EQ(launcher.Finish().out.size(), total);
  close(held_back[0]);
  close(held_back[1]);
}

TEST(OutputTest, EachRanksPromptAppearsWhileItWaits) {
  Subprocess launcher = Launcher(
      {.ranks = 2, .line_grace = absl::Milliseconds(200)}, [](int rank) {
        Print("steps? ");
        if (rank == 0) std::cin.get();
        Barrier();
        return 0;
      });
  // The second prompt ends the line of the first.
  EXPECT_EQ(launcher.ReadLine(), "steps? ");
  EXPECT_EQ(launcher.Finish().out, "steps? ");
}

TEST(OutputTest, ALineThatAFullBufferHasCutStaysWhole) {
  const std::string start(4096, 'a');
  const auto result =
      Launcher({.ranks = 2, .line_grace = absl::ZeroDuration()}, [&](int rank) {
        if (rank == 0) Print(start);
        absl::SleepFor(absl::Milliseconds(300));
        if (rank == 1) Print("b\n");
        Barrier();
        if (rank == 0) Print("a\n");
        return 0;
      }).Finish();
  EXPECT_THAT(Lines(result.out), UnorderedElementsAre("b", start + "a"));
}

TEST(OutputTest, OutputThatCannotBeWrittenIsNamedAndFailsTheJobAtItsEnd) {
  for (const bool is_closed : {false, true}) {
    const auto result = Subprocess([&] {
                          dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO);
                          if (is_closed) close(STDOUT_FILENO);
                          return LauncherMain({.ranks = 2}, [](int) {
                            for (int step = 0; step < 3; ++step) {
                              Print("result\n");
                              Barrier();
                            }
                            std::fputs("went on\n", stderr);
                            return 0;
                          });
                        }).Finish();
    EXPECT_EQ(result.exit_code, 1);
    EXPECT_THAT(Lines(result.error),
                UnorderedElementsAre(
                    "went on", "went on",
                    ::testing::HasSubstr(is_closed ? "Bad file" : "No space")));
  }
}

TEST(OutputTest, ARankThatOnlyPrintsToAFullDiskIsEnded) {
  const auto result = Subprocess([] {
                        dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO);
                        return LauncherMain({.ranks = 1}, [](int) -> int {
                          while (true) Print(std::string(4096, '\n'));
                        });
                      }).Finish();
  EXPECT_EQ(result.exit_code, 128 + SIGPIPE);
}

TEST(OutputTest, LabelsAndLogsTellTheRanksApart) {
  const std::string folder = ::testing::TempDir();
  const auto result =
      Launcher({.ranks = 2, .label_output = true, .log_folder = folder},
               [](int rank) {
                 Print(absl::StrCat("one\ntwo of ", rank, "\n"));
                 return 0;
               })
          .Finish();
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("[0] one", "[0] two of 0", "[1] one",
                                   "[1] two of 1"));
  EXPECT_EQ(internal::ReadSmallFile(folder + "/rank1.log"), "one\ntwo of 1\n");
}

TEST(OutputTest, RanksWriteToATerminalIfTheLauncherDoes) {
  const internal::Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY));
  if (!terminal.valid()) GTEST_SKIP() << "no pseudo-terminals here";
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  const internal::Descriptor screen(
      open(ptsname(terminal.get()), O_RDWR | O_NOCTTY));
  if (!screen.valid()) GTEST_SKIP() << "no pseudo-terminals here";
  const auto result = Subprocess([&] {
                        dup2(screen.get(), STDOUT_FILENO);
                        return LauncherMain({.ranks = 1}, [](int) {
                          Print(isatty(STDOUT_FILENO) != 0 ? "T" : "P");
                          return 0;
                        });
                      }).Finish();
  ASSERT_EQ(result.exit_code, 0);
  char seen = 0;
  ASSERT_EQ(read(terminal.get(), &seen, 1), 1);
  EXPECT_EQ(seen, 'T');
}

}  // namespace
}  // namespace pcomm::launch
