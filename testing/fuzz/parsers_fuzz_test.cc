// Each parser either refuses its input or gives a value that keeps its
// promises. The input's first byte chooses the parser.

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/log/check.h"
#include "absl/time/time.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/protocol_version.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/launcher/protocol.h"
#include "pcomm/boot/rank_info.h"
#include "pcomm/boot/rendezvous/protocol.h"
#include "pcomm/boot/settings.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/frames.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/peer_table.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

// A value has one encoding.
template <typename T>
void FuzzEncoding(FuzzInput& input) {
  const std::string bytes = input.Rest();
  if (const std::optional<T> value = FromWire<T>(bytes)) {
    CHECK(ToWire(*value) == bytes);
  }
}

void FuzzStatus(FuzzInput& input) {
  const auto status = FromWire<StatusOnWire>(input.Rest());
  CHECK(!status || !status->ToError().ok());
}

// The shape that a peer asks for has no layout, or one with room for it.
void FuzzLayout(FuzzInput& input) {
  const auto word = [&] { return input.Any<uint32_t>(); };
  const Extent element = {word(), input.Any<uint8_t>()};
  const Extent header = {word(), input.Any<uint8_t>()};
  const uint32_t depth = word();
  const auto capacity = input.Any<uint64_t>();
  const auto layout = RingLayout::For(element, header, capacity, depth);
  if (!layout) return;
  CHECK_LE(layout->size(), kMaxRingBytes);
  CHECK_LE(layout->CreditOffset(depth - 1) + kWord, layout->slots);
  CHECK_LE(RingLayout::HeaderOffset(header.alignment) + header.size,
           layout->payload);
  CHECK_LE(capacity, (layout->stride - layout->payload) / element.size);
  CHECK_LE(layout->stride, layout->size() / depth);
}

// However a stream is cut up, its records are those that it holds as a whole.
void FuzzRecords(FuzzInput& input) {
  constexpr size_t kLimit = 40;
  int fds[2];
  CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
  const Descriptor writer(fds[0]);
  RecordSocket reader(kLimit, Descriptor(fds[1]));
  std::string unread;
  while (input.size() > 0) {
    const std::string piece = input.Text(200);
    CHECK_EQ(write(writer.get(), piece.data(), piece.size()),
             std::ssize(piece));
    unread += piece;
    while (true) {
      const auto record = reader.Read();
      uint32_t size = 0;
      const bool has_size = WireReader(unread).Read(size);
      CHECK_EQ(record.ok(), size <= kLimit);
      if (!record.ok()) return;
      const bool whole = has_size && unread.size() >= sizeof size + size;
      CHECK_EQ(record->has_value(), whole);
      if (!whole) break;
      CHECK(**record == unread.substr(sizeof size, size));
      unread.erase(0, sizeof size + size);
    }
  }
}

void FuzzRankInfos(FuzzInput& input) {
  std::vector<std::string> texts(input.Between(1, 3));
  for (std::string& text : texts) {
    text = input.Text(255);
    if (input.Coin()) {
      text = ToWire(
          RankInfo{.version = kProtocolVersion,
                   .transport = static_cast<Transport>(input.Any<uint8_t>()),
                   .processors = text});
    }
  }
  const auto infos = ReadRankInfos(texts, 0);
  if (!infos.ok()) return;
  CHECK_EQ(infos->size(), texts.size());
  for (const RankInfo& info : *infos) {
    CHECK_EQ(info.version, kProtocolVersion);
    CHECK(info.transport == infos->front().transport);
  }
  CHECK(IsCrowded(*infos, 0) || !infos->front().processors.empty());
}

void FuzzSettings(FuzzInput& input) {
  std::string variable = input.OneOf(std::array{
      "PCOMM_", "PCOMM_TRANSPORT=", "PCOMM_TIMEOUT=", "PCOMM_MEMORY_BUDGET="});
  variable += input.Rest();
  const char* const environment[] = {variable.c_str(), nullptr};
  const auto settings = ResolveSettings({}, environment);
  if (!settings.ok()) {
    CHECK(absl::IsInvalidArgument(settings.status()));
    return;
  }
  CHECK(!NameOf(settings->transport).empty());
  CHECK(settings->timeout > absl::ZeroDuration());
  CHECK(settings->memory_budget > 0);
}

constexpr void (*kParsers[])(FuzzInput&) = {FuzzEncoding<ChannelFrame>,
                                            FuzzEncoding<launcher::Request>,
                                            FuzzEncoding<launcher::Reply>,
                                            FuzzStatus,
                                            FuzzLayout,
                                            FuzzRecords,
                                            FuzzRankInfos,
                                            FuzzSettings,
                                            FuzzEncoding<ControlMessage>,
                                            FuzzEncoding<rendezvous::Claim>,
                                            FuzzEncoding<rendezvous::Verdict>,
                                            FuzzEncoding<GroupFrame>,
                                            FuzzEncoding<DismissalFrame>};

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::FuzzInput input(data, size);
  input.OneOf(pcomm::internal::kParsers)(input);
  return 0;
}
