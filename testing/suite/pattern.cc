#include "testing/suite/pattern.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace pcomm::suite {
namespace {

Word WordOf(int message, size_t index) {
  return ((static_cast<Word>(message) << 40) + index + 1) * 0x9e3779b97f4a7c15;
}

}  // namespace

void Fill(std::span<Word> words, int message) {
  for (size_t i = 0; i < words.size(); ++i) words[i] = WordOf(message, i);
}

std::vector<Word> Pattern(int message, size_t count) {
  std::vector<Word> words(count);
  Fill(words, message);
  return words;
}

absl::Status Verify(std::span<const Word> words, int message, size_t count) {
  if (words.size() != count) {
    return absl::DataLossError(absl::StrCat(
        "message ", message, " has ", words.size(), " words, not ", count));
  }
  for (size_t i = 0; i < count; ++i) {
    if (words[i] != WordOf(message, i)) {
      return absl::DataLossError(
          absl::StrCat("message ", message, " is wrong at word ", i));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Region<Word>> PatternRegion(Group& group, int message,
                                           size_t count, bool pooled) {
  if (!pooled) return Region<Word>::Adopt(group, Pattern(message, count));
  PCOMM_ASSIGN_OR_RETURN(auto region, Region<Word>::Allocate(group, count));
  Fill(region.span(), message);
  return region;
}

absl::Status ReceivePattern(Group& group, std::optional<Rank> source,
                            std::optional<Tag> tag, int message, size_t count) {
  std::vector<Word> buffer(count);
  PCOMM_ASSIGN_OR_RETURN(const Envelope envelope,
                         ReceiveInto(group, source, tag, buffer));
  return Verify(std::span(buffer).first(envelope.count), message, count);
}

absl::Status SendPattern(Sender<Word>& sender, int message, size_t count) {
  PCOMM_ASSIGN_OR_RETURN(Loan<Word> loan, sender.Reserve());
  Fill(loan.span().first(count), message);
  return std::move(loan).Send(count);
}

absl::Status ReceivePattern(Receiver<Word>& receiver, int message,
                            size_t count) {
  PCOMM_ASSIGN_OR_RETURN(const Message<Word> received, receiver.Receive());
  return Verify(received.span(), message, count);
}

}  // namespace pcomm::suite
