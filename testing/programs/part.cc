#include "testing/programs/part.h"

#include <atomic>
#include <stop_token>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/engine/engine.h"
#include "testing/suite/pattern.h"

namespace pcomm::programs {

void Content::Fill(std::span<Word> words) const {
  suite::Fill(words.first(count), id);
}

Words Content::words() const { return suite::Pattern(id, count); }

absl::Status Content::Check(std::span<const Word> words) const {
  const absl::Status status = suite::Verify(words, id, count);
  return status.ok() ? status : absl::InternalError(status.message());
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
  return suite::PatternRegion(group_, content.id, content.count,
                              !own_.OneIn(3) || !player_.program.adopts);
}

void Part::Dawdle() {
  if (own_.OneIn(8)) job().Poll().IgnoreError();
  if (!own_.OneIn(8)) return;
  const std::atomic<uint32_t> never = 0;
  internal::Access::StateOf(job())->platform().AwaitChange(
      never, 0, internal::Nanos(own_.Below(30'000)));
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
