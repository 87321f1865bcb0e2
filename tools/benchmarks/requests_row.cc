// Two ranks pass non-blocking messages on their own arrays, in the patterns of
// common MPI programs.

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/messengers.h"
#include "tools/benchmarks/repeating.h"
#include "tools/benchmarks/rows.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

using Words = std::vector<Word>;

bool IsSender(const Group& world) { return world.rank() == Rank(0); }

// `step` takes a messenger and a serial.
template <typename Step>
void HoldWithEach(Group& world, std::string_view name, int pieces, Step step) {
  const int peer = 1 - world.rank().value();
  MpiMessenger plain(peer, /*is_persistent=*/false);
  MpiMessenger persistent(peer, /*is_persistent=*/true);
  PcommMessenger ours(world, peer);
  const auto entry = [&]<typename Messenger>(Messenger& messenger) {
    return Repeating(Messenger::kTeam,
                     [&](int serial) { step(messenger, serial); });
  };
  Hold("requests", name, {entry(plain), entry(persistent), entry(ours)},
       pieces);
}

// As in the OSU bandwidth test, all go from one array to one array, and an
// answer ends the window.
void RaceWindows(Group& world, size_t bytes) {
  constexpr int kInFlight = 64;
  const bool sends = IsSender(world);
  Words words(bytes / sizeof(Word));
  Words answer(1);
  WriteEveryWord(words, sends ? 7 : 0);
  HoldWithEach(world, absl::StrCat("window ", SizeName(bytes)), kInFlight,
               [&](auto& messenger, int /*serial*/) {
                 messenger.Exchange([&] {
                   for (int i = 0; i < kInFlight; ++i) {
                     sends ? messenger.StartSend(1, words)
                           : messenger.StartReceive(1, words);
                   }
                 });
                 sends ? messenger.Receive(2, answer)
                       : messenger.Send(2, answer);
               });
  ReadEveryWord(words, 7);
}

// A box with three fields trades its 6 faces, 12 edges and 8 corners.
void RaceHalos(Group& world) {
  constexpr size_t kFields = 3;
  constexpr size_t kEdge = 4;
  std::vector<Words> out(6, Words(kFields * kEdge * kEdge));
  out.insert(out.end(), 12, Words(kFields * kEdge));
  out.insert(out.end(), 8, Words(kFields));
  std::vector<Words> in = out;
  const int messages = static_cast<int>(out.size());
  HoldWithEach(world, "halo of 26", 1, [&](auto& messenger, int serial) {
    messenger.Exchange([&] {
      for (int i = 0; i < messages; ++i) messenger.StartReceive(i, in[i]);
      for (int i = 0; i < messages; ++i) {
        WriteEveryWord(out[i], serial + i);
        messenger.StartSend(i, out[i]);
      }
    });
    for (int i = 0; i < messages; ++i) ReadEveryWord(in[i], serial + i);
  });
}

// A barrier makes either all the receives come first, or all the messages.
void RaceQueues(Group& world, bool are_posted) {
  constexpr int kTags = 1000;
  const bool sends = IsSender(world);
  const bool goes_first = sends != are_posted;
  Words words(kTags);
  HoldWithEach(world, are_posted ? "1,000 posted" : "1,000 unexpected", kTags,
               [&](auto& messenger, int serial) {
                 if (sends) WriteEveryWord(words, serial);
                 messenger.Exchange([&] {
                   if (!goes_first) messenger.Meet();
                   for (int tag = 0; tag < kTags; ++tag) {
                     const std::span<Word> word(&words[tag], 1);
                     sends ? messenger.StartSend(tag, word)
                           : messenger.StartReceive(tag, word);
                   }
                   if (goes_first) messenger.Meet();
                 });
                 if (!sends) ReadEveryWord(words, serial);
               });
}

// Each rank's first face of a cube goes to the other's last. A face across x is
// single words, and one across y is whole rows.
void RaceFaces(Group& world, char axis, size_t edge) {
  const size_t run = axis == 'x' ? 1 : edge;
  const size_t runs = edge * edge / run;
  const Word own = world.rank().value();
  Words cube(edge * edge * edge, own);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(static_cast<int>(runs), static_cast<int>(run),
                  static_cast<int>(run * edge), MPI_UINT64_T, &type);
  MPI_Type_commit(&type);
  const auto face_at = [&](size_t layer) {
    const std::span<Word> words = std::span(cube).subspan(layer * run);
    return Face{
        Must(View<Word>::Strided(words, {{runs, run * edge}, {run, 1}})),
        words.data(), type};
  };
  const Face rim = face_at(0);
  const Face ghosts = face_at(edge - 1);
  HoldWithEach(
      world, absl::StrCat("face ", std::string_view(&axis, 1), " of ", edge), 1,
      [&](auto& messenger, int serial) {
        cube.front() = serial;
        messenger.Exchange([&] {
          messenger.StartReceive(0, ghosts);
          messenger.StartSend(0, rim);
        });
        if (*ghosts.first != static_cast<Word>(serial) ||
            cube.back() != 1 - own) {
          Abort(absl::DataLossError("a face arrived with the wrong contents"));
        }
      });
  MPI_Type_free(&type);
}

// One rank starts a send and computes. The other receives, and then computes.
// A step takes twice as long if the send needs its sender's help.
void RaceOverlap(Group& world) {
  const auto compute = [] {
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    while (std::chrono::steady_clock::now() < end) {
    }
  };
  const bool sends = IsSender(world);
  Words words((1 << 20) / sizeof(Word));
  WriteEveryWord(words, sends ? 7 : 0);
  HoldWithEach(
      world, "1 MiB beside computing", 1, [&](auto& messenger, int /*serial*/) {
        messenger.Exchange([&] {
          sends ? messenger.StartSend(0, words) : messenger.Receive(0, words);
          compute();
        });
        messenger.Meet();
      });
  ReadEveryWord(words, 7);
}

}  // namespace

void RequestsRow(Group& world) {
  for (const size_t bytes : {8, 64 << 10, 1 << 20}) RaceWindows(world, bytes);
  RaceHalos(world);
  for (const bool are_posted : {true, false}) RaceQueues(world, are_posted);
  for (const char axis : {'x', 'y'}) {
    for (const size_t edge : {16, 100}) RaceFaces(world, axis, edge);
  }
  RaceOverlap(world);
}

}  // namespace pcomm::race
