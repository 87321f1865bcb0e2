// A peer opens and closes histories at will, and sends frames that are right,
// damaged or made up. The right ones must decode to what was encoded.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/fragment_decoder.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

struct FuzzedHistory {
  OpenHistory open;
  codec::Encoder encoder;
  std::vector<std::byte> fragment = {};
  bool is_in_step = true;  // The decoder has accepted all of its frames.
};

void Scribble(FuzzInput& input, std::vector<std::byte>& bytes) {
  const auto at = input.Between<size_t>(0, bytes.size());
  input.Fill(bytes.data() + at,
             std::min<size_t>(input.Any<uint8_t>(), bytes.size() - at));
}

// Returns false if a damaged frame has passed, as it does once the fuzzer has
// found its checksum. The histories are then unknown.
bool SendFrame(FuzzInput& input, FuzzedHistory& history,
               FragmentDecoder& decoder) {
  std::vector<std::byte>& fragment = history.fragment;
  if (input.Coin())
    fragment.resize(input.Between<size_t>(0, history.open.capacity));
  Scribble(input, fragment);
  const size_t whole =
      fragment.size() - fragment.size() % ElementBytes(history.open.type);
  std::vector<std::byte> coded(codec::MaxFrameBytes(whole));
  coded.resize(
      history.encoder.Encode(std::span(fragment).first(whole), coded).value());
  coded.insert(coded.end(), fragment.data() + whole,
               fragment.data() + fragment.size());

  const bool is_damaged = input.Between(0, 3) == 3;
  if (is_damaged) {
    if (input.Coin()) coded.resize(input.Between<size_t>(0, coded.size() + 16));
    Scribble(input, coded);
    coded.shrink_to_fit();
  }
  const auto decoded = decoder.Decode(coded);
  if (decoded.ok()) CHECK_LE(decoded->size(), kLargestCoded);
  if (is_damaged) {
    history.is_in_step = false;
    return !decoded.ok();
  }
  if (history.is_in_step)
    CHECK(decoded.ok() && std::ranges::equal(*decoded, fragment))
        << decoded.status();
  return true;
}

void PlayPeer(FuzzInput input) {
  Budget budget(0, 40 << 20);
  HistoryBudget receiving(budget);
  bool is_granted = false;
  FragmentDecoder decoder(receiving, [&](const DecoderControl& control) {
    is_granted = std::holds_alternative<HistoryGranted>(control);
  });
  std::map<uint32_t, FuzzedHistory> histories;
  for (int step = 0; step < 40 && input.size() > 0; ++step) {
    const auto id = input.Between<uint32_t>(0, 3);
    const int action = input.Between(0, 15);
    if (action == 0) {
      decoder.On(CloseHistory{id});
      histories.erase(id);
    } else if (action == 1) {
      decoder.Release();
      CHECK_EQ(budget.used(), 0U);
    } else if (action == 2) {
      if (decoder.Decode(std::as_bytes(input.Take(input.Any<uint8_t>()))).ok())
        return;
    } else if (action > 3 && histories.contains(id)) {
      if (!SendFrame(input, histories.at(id), decoder)) return;
    } else {
      const OpenHistory open = {
          id, static_cast<codec::ElementType>(input.Between(0, 8)),
          input.Between<uint32_t>(0, kLargestCoded + 1)};
      if (decoder.On(open).ok() && is_granted) {
        histories.emplace(
            id, FuzzedHistory{open,
                              codec::Encoder::Create(OptionsOf(open)).value()});
      }
    }
  }
}

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::internal::PlayPeer({data, size});
  return 0;
}
