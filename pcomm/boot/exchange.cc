#include "pcomm/boot/exchange.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

constexpr uint32_t kMaxTextSize = 60 << 10;

// Its layout never changes, so that ranks of different versions can say so.
struct Announcement {
  int32_t rank;
  int32_t status_code;
  uint32_t text_size;
};

template <typename T>
absl::StatusOr<std::vector<T>> AllGather(const Bootstrap& bootstrap,
                                         std::span<const T> mine) {
  std::vector<T> all(mine.size() * bootstrap.size);
  if (!all.empty()) {
    PCOMM_RETURN_IF_ERROR(bootstrap.all_gather(
        std::as_bytes(mine), std::as_writable_bytes(std::span(all))));
  }
  return all;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Exchange(
    const Bootstrap& bootstrap, const absl::StatusOr<std::string>& mine) {
  std::string text(mine.ok() ? *mine : mine.status().message());
  text.resize(std::min<size_t>(text.size(), kMaxTextSize));
  const Announcement own = {bootstrap.rank, mine.status().raw_code(),
                            static_cast<uint32_t>(text.size())};
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Announcement> announced,
                         AllGather(bootstrap, std::span(&own, 1)));
  uint32_t longest = 0;
  for (int rank = 0; rank < bootstrap.size; ++rank) {
    longest = std::max(longest, announced[rank].text_size);
    if (announced[rank].rank != rank || longest > kMaxTextSize) {
      return absl::InvalidArgumentError(
          absl::StrCat("the all-gather did not put rank ", rank,
                       "'s bytes in place ", rank));
    }
  }
  text.resize(longest);
  PCOMM_ASSIGN_OR_RETURN(const std::vector<char> padded,
                         AllGather<char>(bootstrap, text));
  PCOMM_RETURN_IF_ERROR(mine.status());
  std::vector<std::string> texts;
  texts.reserve(bootstrap.size);
  for (const auto& [rank, code, size] : announced) {
    texts.emplace_back(padded.data() + size_t{longest} * rank, size);
    PCOMM_RETURN_IF_ERROR(InContext(
        absl::StrCat("rank ", rank, " cannot join"),
        absl::Status(static_cast<absl::StatusCode>(code), texts.back())));
  }
  return texts;
}

}  // namespace pcomm::internal
