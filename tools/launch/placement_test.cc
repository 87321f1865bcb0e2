// Where ranks run, on made-up machines and on this one.

#include "tools/launch/placement.h"

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/affinity.h"
#include "tools/launch/launch.h"

namespace pcomm::launch {
namespace {

using Places = std::vector<std::vector<int>>;

// Two sockets of two threads a core. As on many servers, the numbers alternate
// between the sockets, and all second threads come last.
std::vector<Processor> TwoSockets(int cores_each = 2) {
  std::vector<Processor> all(4 * cores_each);
  for (int number = 0; number < 4 * cores_each; ++number) {
    all[number] = {number, number % 2, number / 2 % cores_each};
  }
  return all;
}

TEST(PlacementTest, CoresFillOneSocketFirst) {
  EXPECT_EQ(PlaceRanks(Binding::kCore, 3, TwoSockets()),
            (Places{{0, 4}, {2, 6}, {1, 5}}));
}

TEST(PlacementTest, NeighboursShareCoresEvenly) {
  EXPECT_EQ(PlaceRanks(Binding::kCore, 6, TwoSockets()),
            (Places{{0, 4}, {0, 4}, {2, 6}, {1, 5}, {1, 5}, {3, 7}}));
}

TEST(PlacementTest, SocketsGetBlocksOfRanks) {
  const std::vector<int> even = {0, 2, 4, 6};
  const std::vector<int> odd = {1, 3, 5, 7};
  EXPECT_EQ(PlaceRanks(Binding::kSocket, 1, TwoSockets()), Places{even});
  EXPECT_EQ(PlaceRanks(Binding::kSocket, 2, TwoSockets()), (Places{even, odd}));
  EXPECT_EQ(PlaceRanks(Binding::kSocket, 5, TwoSockets()),
            (Places{even, even, even, odd, odd}));
}

TEST(PlacementTest, OnlyAllowedProcessorsCount) {
  const std::vector<Processor> all = TwoSockets();
  const std::vector<Processor> some = {all[7], all[6], all[3], all[1]};
  EXPECT_EQ(PlaceRanks(Binding::kCore, 3, some), (Places{{6}, {1}, {3, 7}}));
  EXPECT_EQ(PlaceRanks(Binding::kSocket, 3, some),
            (Places{{6}, {1, 3, 7}, {1, 3, 7}}));
  EXPECT_EQ(PlaceRanks(Binding::kNone, 1, some), (Places{{1, 3, 6, 7}}));
}

TEST(PlacementTest, AMachineMayHaveThousandsOfProcessors) {
  EXPECT_THAT(PlaceRanks(Binding::kCore, 1200, TwoSockets(600)).back(),
              ::testing::ElementsAre(1199, 2399));
}

TEST(PlacementTest, ANameMayHaveAnyCaseAndSpaces) {
  EXPECT_EQ(ParseBinding(" Core\t").value(), Binding::kCore);
  EXPECT_EQ(ParseBinding("SOCKET").value(), Binding::kSocket);
  EXPECT_EQ(ParseBinding("none ").value(), Binding::kNone);
  EXPECT_FALSE(ParseBinding("").ok());
  EXPECT_EQ(ParseBinding("numa").status().message(),
            "ranks can be bound to core, socket or none, not 'numa'");
}

TEST(AffinityTest, ReadsTheTopologyOrDoesWithout) {
  const std::string folder = ::testing::TempDir() + "processors";
  const auto describe = [&](int number, int socket, const char* threads) {
    const std::string path = absl::StrCat(folder, "/cpu", number, "/topology/");
    std::filesystem::create_directories(path);
    std::ofstream(path + "physical_package_id") << socket << "\n";
    std::ofstream(path + "thread_siblings_list") << threads << "\n";
  };
  describe(0, 1, "0,2000");
  describe(2000, 1, "0,2000");
  describe(2, 0, "2-3");
  describe(3, 0, "2-3");
  const int numbers[] = {0, 2, 3, 8, 9, 2000};
  EXPECT_EQ(PlaceRanks(Binding::kCore, 4, ReadTopology(numbers, folder)),
            (Places{{2, 3}, {8}, {9}, {0, 2000}}));
}

TEST(AffinityTest, RanksRunWhereTheyArePlaced) {
  const std::vector<int> allowed = AllowedProcessors().value();
  for (const Binding binding :
       {Binding::kCore, Binding::kSocket, Binding::kNone}) {
    const Places places = PlaceRanks(binding, 3, ReadTopology(allowed));
    const auto outcome =
        launch::Run({.ranks = 3, .binding = binding}, [&](int rank) {
          return AllowedProcessors().value() == places[rank] ? 0 : 1;
        });
    EXPECT_EQ(outcome.value().exit_code(), 0);
  }
  EXPECT_EQ(AllowedProcessors().value(), allowed);
}

}  // namespace
}  // namespace pcomm::launch
