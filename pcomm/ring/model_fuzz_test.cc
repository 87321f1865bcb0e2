// Any order of lending, publishing, taking and freeing behaves as a queue does,
// in one memory or in two that publications keep alike.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/ring.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

class Model {
 public:
  Model(const RingLayout& layout, bool shared)
      : layout_(layout),
        near_(layout.size()),
        far_(shared ? 0 : layout.size()),
        writer_(layout, near_.data()),
        reader_(layout, shared ? near_.data() : far_.data()),
        slots_(layout.depth) {}

  void Step(FuzzInput& input) {
    const auto index = input.Between<uint32_t>(0, layout_.depth - 1);
    const bool usual = input.Coin();
    switch (slots_[index].owner) {
      case Owner::kNobody:
        Lend();
        break;
      case Owner::kWriter:
        usual ? Publish(index, input.Between<size_t>(0, layout_.capacity))
              : TakeBack(index);
        break;
      case Owner::kQueue:
        Take();
        break;
      case Owner::kReader:
        Free(index);
        break;
    }
    if (!usual) writer_.PrepareNext();
    CHECK_EQ(reader_.Peek().has_value(), !queue_.empty());
    if (Count(Owner::kNobody) == 0) CHECK(!writer_.AnyFree());
    if (usual) {
      CHECK_EQ(writer_.CountUnfreed(), queue_.size() + Count(Owner::kReader));
    }
  }

 private:
  enum class Owner { kNobody, kWriter, kQueue, kReader };
  struct Slot {
    Owner owner = Owner::kNobody;
    std::byte filling{};
    size_t count = 0;
  };

  size_t Count(Owner owner) const {
    return std::ranges::count(slots_, owner, &Slot::owner);
  }

  std::span<std::byte> Payload(const RingEnd& end, uint32_t index) const {
    return {end.slot(index) + layout_.payload,
            slots_[index].count * layout_.element_size};
  }

  void Lend() {
    const uint32_t index = writer_.AnyFree().value();
    CHECK(slots_[index].owner == Owner::kNobody);
    writer_.Lend(index);
    slots_[index] = {Owner::kWriter, std::byte{++loans_}, layout_.capacity};
    std::ranges::fill(Payload(writer_, index), slots_[index].filling);
  }

  void TakeBack(uint32_t index) {
    writer_.TakeBack(index);
    slots_[index] = {};
  }

  void Publish(uint32_t index, size_t count) {
    const Publication change = writer_.Publish(index, count);
    if (!far_.empty()) {
      std::copy_n(&near_[change.offset], change.size, &far_[change.offset]);
      SharedWord(&far_[change.flag_offset]).store(change.flag);
    }
    slots_[index].owner = Owner::kQueue;
    slots_[index].count = count;
    queue_.push_back(index);
  }

  void Take() {
    const Arrival arrival = reader_.Peek().value();
    CHECK_EQ(arrival.slot, queue_.front());
    CHECK_EQ(arrival.count, slots_[arrival.slot].count);
    reader_.Take(arrival);
    slots_[arrival.slot].owner = Owner::kReader;
    queue_.pop_front();
  }

  void Free(uint32_t index) {
    for (const std::byte byte : Payload(reader_, index)) {
      CHECK(byte == slots_[index].filling);
    }
    reader_.Free(index);
    if (!far_.empty()) writer_.credit(index).store(reader_.NumberIn(index));
    slots_[index] = {};
  }

  RingLayout layout_;
  std::vector<std::byte> near_;
  std::vector<std::byte> far_;  // Empty if the ends share `near_`.
  RingWriter writer_;
  RingReader reader_;
  std::vector<Slot> slots_;
  std::deque<uint32_t> queue_;
  uint8_t loans_ = 0;
};

void Fuzz(FuzzInput input) {
  const auto extent = [&](uint32_t least) {
    const uint32_t alignment = 1U << input.Between(0, 6);
    return Extent{alignment * input.Between<uint32_t>(least, 3), alignment};
  };
  const Extent element = extent(1);
  const Extent header = extent(0);
  const auto capacity = input.Between<uint64_t>(0, 20);
  const auto depth = input.Between<uint32_t>(1, 9);
  Model model(RingLayout::For(element, header, capacity, depth).value(),
              input.Coin());
  while (input.size() > 0) model.Step(input);
}

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::internal::Fuzz({data, size});
  return 0;
}
