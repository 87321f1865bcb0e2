#include "testing/programs/part.h"

#include <algorithm>
#include <atomic>
#include <stop_token>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::programs {

// Of an odd id, the words count up, so that compression has something to find.
void Content::Fill(std::span<Word> words) const {
  const Word first = static_cast<Word>(id) << 32;
  const Word spread = id % 2 == 0 ? 0x9e3779b97f4a7c15 : 1;
  for (size_t i = 0; i < count; ++i) words[i] = (first + i + 1) * spread;
}

Words Content::words() const {
  Words words(count);
  Fill(words);
  return words;
}

absl::Status Content::Check(std::span<const Word> got) const {
  if (std::ranges::equal(got, words())) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("message ", id, " of ", count,
                                          " words has come as ", got.size(),
                                          " others"));
}

Part::Part(Player& player, size_t scene, Group& group, Group& scratch)
    : player_(player),
      scene_(scene),
      group_(group),
      scratch_(scratch),
      players_(player.program.scenes[scene].players),
      shared_(scene, player.program.scenes[scene].choices),
      own_(Dice(shared_).Below(size_t{1} << 32) * kMostRanks +
           group.rank().value()) {}

Rank Part::DrawRank() {
  return Rank(static_cast<int>(shared_.Below(group_.size())));
}

ChannelOptions Part::DrawChannelOptions() {
  ChannelOptions options = {shared_.Length(),
                            static_cast<int>(shared_.Between(1, 6))};
  if (!shared_.OneIn(3)) return options;
  options.compression = static_cast<codec::Mode>(
      shared_.Below(static_cast<size_t>(codec::Mode::kPredict) + 1));
  options.checksum = shared_.OneIn(2);
  if (shared_.OneIn(3)) {
    options.compression_options = {.first = shared_.Below(20),
                                   .count = shared_.Length()};
  }
  return options;
}

int Part::JobRankOf(Rank member) const {
  const Program& program = player_.program;
  return program.casts[program.scenes[scene_].cast][member.value()].value();
}

Content Part::ContentOf(Rank sender, size_t index, size_t count) const {
  return {
      static_cast<int>((scene_ * kMostRanks + sender.value()) * 1000 + index),
      count};
}

absl::StatusOr<Region<Word>> Part::RegionOf(const Content& content) {
  if (own_.OneIn(3)) {
    return Region<Word>::Adopt(group_, content.words());
  }
  PCOMM_ASSIGN_OR_RETURN(auto region,
                         Region<Word>::Allocate(group_, content.count));
  content.Fill(region.span());
  return region;
}

void Part::Dawdle() {
  if (own_.OneIn(8)) job().Poll().IgnoreError();
  if (!own_.OneIn(8)) return;
  const std::atomic<uint32_t> never = 0;
  internal::RuntimeOf(*internal::StateOf(job()))
      ->platform()
      .AwaitChange(never, 0, internal::Nanos(own_.Below(30'000)));
}

WaitOptions Part::ShortWait() {
  if (!own_.OneIn(4)) return {.timeout = absl::Nanoseconds(own_.Below(5000))};
  std::stop_source stopped;
  stopped.request_stop();
  return {.stop = stopped.get_token()};
}

bool Part::GaveUp(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) || absl::IsCancelled(status);
}

std::vector<Rank> RanksBelow(size_t size) {
  std::vector<Rank> ranks;
  while (ranks.size() < size)
    ranks.emplace_back(static_cast<int>(ranks.size()));
  return ranks;
}

absl::Status Require(bool holds, std::string_view expectation) {
  if (holds) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("it is not so that ", expectation));
}

absl::Status Expect(const absl::Status& status, absl::StatusCode code) {
  if (status.code() == code) return absl::OkStatus();
  if (!status.ok()) return status;
  return absl::InternalError(absl::StrCat("a call succeeded that must give ",
                                          absl::StatusCodeToString(code)));
}

absl::Status DropOne(std::vector<Held>& held, size_t index) {
  std::swap(held[index], held.back());
  const Held last = std::move(held.back());
  held.pop_back();
  PCOMM_RETURN_IF_ERROR(Require(last.message.header().id == last.content.id,
                                "a held message keeps its header"));
  return last.content.Check(last.message.span());
}

}  // namespace pcomm::programs
