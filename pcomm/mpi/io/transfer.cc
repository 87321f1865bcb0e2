#include "pcomm/mpi/io/transfer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/io/agreement.h"
#include "pcomm/mpi/io/sieve.h"

namespace pcomm::mpi_internal::io {
namespace {

constexpr int kBlock = 1 << 20;

Exclusion ExclusionOf(const Transfer& transfer) {
  if (transfer.is_atomic) return Exclusion::kByCaller;
  return transfer.sieves_writes && transfer.file.can_lock()
             ? Exclusion::kByEachWrite
             : Exclusion::kNone;
}

// This is what a rank tells the others of its transfer.
struct Outline {
  Range span;
  int64_t runs = 0;
  int64_t must_run_alone = 0;
};

Outline OutlineOf(const Transfer& transfer) {
  if (transfer.size() == 0) return {};
  const View& view = transfer.view;
  return {
      view.SpanOf(transfer.position, transfer.size()),
      view.EstimateRuns(transfer.size()),
      transfer.is_atomic || !view.Ascends(transfer.position, transfer.size())
          ? 1
          : 0};
}

bool InterleaveFinely(std::span<const Outline> outlines) {
  int64_t first = kOffsetLimit;
  int64_t end = 0;
  double spans = 0;
  double gaps = 0;
  for (const Outline& each : outlines) {
    if (each.must_run_alone != 0) return false;
    if (each.runs == 0) continue;
    first = std::min(first, each.span.offset);
    end = std::max(end, each.span.end());
    spans += static_cast<double>(each.span.size);
    gaps += static_cast<double>(each.runs - 1);
  }
  const auto whole = static_cast<double>(end - first);
  return gaps > 0 && spans > whole && whole / gaps <= kFineGrain;
}

size_t IntsFor(size_t bytes) { return (bytes + sizeof(int) - 1) / sizeof(int); }

// Makes room for so many bytes at the end of a list.
std::span<std::byte> Extend(std::vector<int>& list, size_t bytes) {
  const size_t old_size = list.size();
  list.resize(old_size + IntsFor(bytes));
  return std::as_writable_bytes(std::span(list).subspan(old_size)).first(bytes);
}

// Takes so many bytes off the front of a list.
std::span<const std::byte> Consume(std::span<const int>& list, size_t bytes) {
  const std::span<const std::byte> taken = std::as_bytes(list).first(bytes);
  list = list.subspan(IntsFor(bytes));
  return taken;
}

// A parcel is what a rank sends an aggregator, as a list of ints: the three of
// its header, an offset in the block and a size for each run, and for a write
// the bytes of the runs.
struct Parcel {
  enum Header { kSource, kRuns, kBytes, kHeaderSize };

  // Calls `function(offset, size)` for each run.
  template <typename Function>
  void ForEachRun(Function function) const {
    for (size_t i = 0; i < runs.size(); i += 2) function(runs[i], runs[i + 1]);
  }

  int source;
  int size;
  std::span<const int> runs;
  std::span<const std::byte> bytes = {};
};

class TwoPhases {
 public:
  // Moves only the first `size` bytes of the data.
  TwoPhases(Comm& comm, const Transfer& transfer, int64_t size)
      : comm_(comm),
        transfer_(transfer),
        writes_(transfer.direction == Direction::kWrite),
        walker_(transfer.view, transfer.position, size),
        cursor_(transfer.data.address, size, transfer.data.layout) {}

  // An aggregator that fails goes on with the others, who learn of it at the
  // end.
  absl::Status Run(absl::Status error) {
    for (;;) {
      // A round begins at the first block that a rank still has bytes in.
      PCOMM_ASSIGN_OR_RETURN(
          const std::vector<int64_t> offsets,
          GatherEach(comm_,
                     walker_.is_done() ? kOffsetLimit : walker_.offset()));
      const int64_t first = std::ranges::min(offsets);
      if (first == kOffsetLimit) return Agree(comm_, error);
      PCOMM_RETURN_IF_ERROR(RunRound(first - first % kBlock, error));
    }
  }

 private:
  absl::Status RunRound(int64_t first_block, absl::Status& error) {
    std::vector<std::vector<int>> lists(comm_.size);
    std::vector<size_t> sizes;
    for (int rank = 0; rank < comm_.size; ++rank) {
      lists[rank] = WrapParcel(first_block + int64_t{rank} * kBlock);
      if (!lists[rank].empty()) sizes.push_back(lists[rank][Parcel::kBytes]);
    }
    PCOMM_ASSIGN_OR_RETURN(const std::vector<int> arrived,
                           TradeLists(comm_, std::move(lists)));
    const std::vector<Parcel> parcels = UnwrapParcels(arrived);
    const int64_t block = first_block + int64_t{comm_.rank} * kBlock;
    std::vector<std::vector<int>> replies(comm_.size);
    if (!parcels.empty()) {
      error.Update(Unlocked([&] {
        return writes_ ? WriteBlock(block, parcels)
                       : ReadBlock(block, parcels, replies);
      }));
    }
    if (writes_) return absl::OkStatus();
    PCOMM_ASSIGN_OR_RETURN(const std::vector<int> answered,
                           TradeLists(comm_, std::move(replies)));
    std::span<const int> rest = answered;
    for (const size_t size : sizes) cursor_.Unpack(Consume(rest, size));
    return absl::OkStatus();
  }

  // Returns an empty list if this rank has no bytes in the block.
  std::vector<int> WrapParcel(int64_t block) {
    const auto is_in_block = [&] {
      return !walker_.is_done() && walker_.offset() < block + kBlock;
    };
    if (!is_in_block()) return {};
    std::vector<int> list = {comm_.rank, 0, 0};
    while (is_in_block()) {
      const Range run = walker_.Take(block + kBlock - walker_.offset());
      list.push_back(static_cast<int>(run.offset - block));
      list.push_back(static_cast<int>(run.size));
      ++list[Parcel::kRuns];
      list[Parcel::kBytes] += static_cast<int>(run.size);
    }
    if (writes_) cursor_.Pack(Extend(list, list[Parcel::kBytes]));
    return list;
  }

  std::vector<Parcel> UnwrapParcels(std::span<const int> lists) const {
    std::vector<Parcel> parcels;
    while (!lists.empty()) {
      Parcel parcel = {
          lists[Parcel::kSource], lists[Parcel::kBytes],
          lists.subspan(Parcel::kHeaderSize, size_t{2} * lists[Parcel::kRuns])};
      lists = lists.subspan(Parcel::kHeaderSize + parcel.runs.size());
      if (writes_) parcel.bytes = Consume(lists, parcel.size);
      parcels.push_back(parcel);
    }
    return parcels;
  }

  // Returns the part of the block that has all the runs.
  static Range SpanOf(std::span<const Parcel> parcels) {
    int first = kBlock;
    int end = 0;
    for (const Parcel& parcel : parcels) {
      const std::span<const int> last_run = parcel.runs.last(2);
      first = std::min(first, parcel.runs.front());
      end = std::max(end, last_run[0] + last_run[1]);
    }
    return {first, end - first};
  }

  absl::Status ReadBlock(int64_t block, std::span<const Parcel> parcels,
                         std::vector<std::vector<int>>& replies) {
    const Range span = SpanOf(parcels);
    image_.resize(span.size);
    const absl::StatusOr<size_t> size =
        transfer_.file.Read(block + span.offset, image_);
    std::ranges::fill(std::span(image_).subspan(size.value_or(0)),
                      std::byte{0});
    for (const Parcel& parcel : parcels) {
      internal::Cursor reply(Extend(replies[parcel.source], parcel.size).data(),
                             parcel.size);
      parcel.ForEachRun([&](int offset, size_t run_size) {
        reply.Unpack({&image_[offset - span.offset], run_size});
      });
    }
    return size.status();
  }

  absl::Status WriteBlock(int64_t block, std::span<const Parcel> parcels) {
    const Range span = SpanOf(parcels);
    image_.resize(span.size);
    is_covered_.assign(span.size, 0);
    for (const Parcel& parcel : parcels) {
      const std::byte* bytes = parcel.bytes.data();
      parcel.ForEachRun([&](int offset, size_t size) {
        internal::MoveBytes(&image_[offset - span.offset], bytes, size);
        std::memset(&is_covered_[offset - span.offset], 1, size);
        bytes += size;
      });
    }
    // The covered bytes move to the front of the image, which is the data of
    // their runs.
    const Data data = Data::Of(image_);
    Sieve sieve(transfer_.file, Direction::kWrite, data,
                ExclusionOf(transfer_));
    std::byte* packed = image_.data();
    for (size_t start = 0; start != std::string::npos;) {
      const size_t end = std::min(is_covered_.find('\0', start), image_.size());
      internal::MoveBytes(packed, &image_[start], end - start);
      packed += end - start;
      if (!sieve.Add({block + span.offset + static_cast<int64_t>(start),
                      static_cast<int64_t>(end - start)}))
        break;
      start = is_covered_.find('\1', end);
    }
    return sieve.Finish().status();
  }

  Comm& comm_;
  const Transfer& transfer_;
  const bool writes_;
  View::Walker walker_;
  internal::Cursor cursor_;
  // These two have a byte for each that the aggregator's parcels span.
  std::vector<std::byte> image_;
  std::string is_covered_;
};

absl::StatusOr<size_t> RunInTwoPhases(Comm& comm, const Transfer& transfer) {
  int64_t size = transfer.size();
  absl::Status error;
  if (transfer.direction == Direction::kRead) {
    const absl::StatusOr<int64_t> end = transfer.file.Size();
    error = end.status();
    size = std::clamp<int64_t>(
        transfer.view.BytesBefore(end.value_or(0)) - transfer.position, 0,
        size);
  }
  PCOMM_RETURN_IF_ERROR(TwoPhases(comm, transfer, size).Run(error));
  return size;
}

}  // namespace

absl::StatusOr<size_t> RunAlone(const Transfer& transfer) {
  if (transfer.size() == 0) return 0;
  size_t moved = 0;
  const auto sieve_all = [&]() -> absl::Status {
    Sieve sieve(transfer.file, transfer.direction, transfer.data,
                ExclusionOf(transfer));
    View::Walker walker(transfer.view, transfer.position, transfer.size());
    while (!walker.is_done() && sieve.Add(walker.Take())) {
    }
    PCOMM_ASSIGN_OR_RETURN(moved, sieve.Finish());
    return absl::OkStatus();
  };
  PCOMM_RETURN_IF_ERROR(Unlocked([&] {
    if (!transfer.is_atomic) return sieve_all();
    return transfer.file.WithLock(
        transfer.view.SpanOf(transfer.position, transfer.size()),
        transfer.direction, sieve_all);
  }));
  return moved;
}

absl::StatusOr<size_t> RunTogether(Comm& comm, const Transfer& transfer) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Outline> outlines,
                         GatherEach(comm, OutlineOf(transfer)));
  if (InterleaveFinely(outlines)) return RunInTwoPhases(comm, transfer);
  absl::StatusOr<size_t> moved = RunAlone(transfer);
  if (transfer.direction == Direction::kWrite)
    PCOMM_RETURN_IF_ERROR(Agree(comm, moved.status()));
  return moved;
}

}  // namespace pcomm::mpi_internal::io
