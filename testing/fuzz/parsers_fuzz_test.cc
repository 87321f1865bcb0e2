// Each parser either refuses its input or gives a value that keeps its
// promises. The input's last byte chooses the parser.

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/socket.h>
#include <unistd.h>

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
#include "pcomm/base/record_socket.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/card.h"
#include "pcomm/boot/launcher/protocol.h"
#include "pcomm/boot/settings.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/engine/frames.h"

namespace pcomm::internal {
namespace {

// A value has one encoding.
template <typename T>
void FuzzEncoding(FuzzedDataProvider& input) {
  const std::string bytes = input.ConsumeRemainingBytesAsString();
  if (const std::optional<T> value = FromWire<T>(bytes)) {
    CHECK(ToWire(*value) == bytes);
  }
}

void FuzzStatus(FuzzedDataProvider& input) {
  const auto status =
      FromWire<StatusOnWire>(input.ConsumeRemainingBytesAsString());
  CHECK(!status || !status->ToError().ok());
}

// The shape that a peer asks for has no layout, or one with room for it.
void FuzzLayout(FuzzedDataProvider& input) {
  const auto word = [&] { return input.ConsumeIntegral<uint32_t>(); };
  const Extent element = {word(), input.ConsumeIntegral<uint8_t>()};
  const Extent header = {word(), input.ConsumeIntegral<uint8_t>()};
  const uint32_t depth = word();
  const auto capacity = input.ConsumeIntegral<uint64_t>();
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
void FuzzRecords(FuzzedDataProvider& input) {
  constexpr size_t kLimit = 40;
  int fds[2];
  CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
  const Descriptor writer(fds[0]);
  RecordSocket reader(kLimit, Descriptor(fds[1]));
  std::string unread;
  while (input.remaining_bytes() > 0) {
    const std::string piece = input.ConsumeRandomLengthString(200);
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

void FuzzCards(FuzzedDataProvider& input) {
  std::vector<std::string> texts(input.ConsumeIntegralInRange(1, 3));
  for (std::string& text : texts) {
    text = input.ConsumeRandomLengthString();
    if (input.ConsumeBool()) {
      text = ToWire(Card{
          .version = kProtocolVersion,
          .transport = static_cast<Transport>(input.ConsumeIntegral<uint8_t>()),
          .processors = text});
    }
  }
  const auto cards = ReadCards(texts, 0);
  if (!cards.ok()) return;
  CHECK_EQ(cards->size(), texts.size());
  for (const Card& card : *cards) {
    CHECK_EQ(card.version, kProtocolVersion);
    CHECK(card.transport == cards->front().transport);
  }
  CHECK(IsCrowded(*cards, 0) || !cards->front().processors.empty());
}

void FuzzSettings(FuzzedDataProvider& input) {
  std::string variable = input.PickValueInArray(
      {"PCOMM_", "PCOMM_TRANSPORT=", "PCOMM_TIMEOUT=", "PCOMM_MEMORY_BUDGET="});
  variable += input.ConsumeRemainingBytesAsString();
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

constexpr void (*kParsers[])(FuzzedDataProvider&) = {
    FuzzEncoding<Frame>,
    FuzzEncoding<launcher::Request>,
    FuzzEncoding<launcher::Reply>,
    FuzzStatus,
    FuzzLayout,
    FuzzRecords,
    FuzzCards,
    FuzzSettings};

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  input.PickValueInArray(pcomm::internal::kParsers)(input);
  return 0;
}
