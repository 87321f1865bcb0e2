#include "pcomm/mpi/check/signature.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/check/footprint.h"

namespace pcomm::mpi_internal::check {
namespace {

// Reads a sequence as the digits of a number, modulo a prime.
struct SequenceHash {
  static constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;
  static constexpr uint64_t kBase = 0x1b873593cc9e2d51;

  void Append(const SequenceHash& other) {
    value = absl::Uint128Low64(
        (absl::uint128(value) * other.scale + other.value) % kPrime);
    scale = absl::Uint128Low64(absl::uint128(scale) * other.scale % kPrime);
  }

  void Append(SequenceHash other, MPI_Count copies) {
    for (; copies > 0; copies /= 2) {
      if (copies % 2 == 1) Append(other);
      other.Append(SequenceHash(other));
    }
  }

  uint64_t value = 0;
  uint64_t scale = 1;
};

std::string CountedWords(MPI_Count count, std::string_view datatype) {
  return count == 1 ? std::string(datatype)
                    : absl::StrCat(count, " x ", datatype);
}

}  // namespace

// A datatype keeps this from its first checked use on.
struct TypeDigest {
  SequenceHash hash;
  bool is_untyped = false;
  std::string words;
  MPI_Count disjoint_count = 0;  // So many copies are known not to overlap.
};

namespace {

TypeDigest& DigestOf(Datatype& datatype) {
  constexpr size_t kLongestWords = 44;
  if (datatype.digest != nullptr) return *datatype.digest;
  TypeDigest digest;
  for (const auto& [count, part] : datatype.signature) {
    const TypeDigest& inner = DigestOf(*part);
    digest.hash.Append(inner.hash, count);
    digest.is_untyped |= inner.is_untyped;
    if (digest.words.size() <= kLongestWords)
      absl::StrAppend(&digest.words, digest.words.empty() ? "" : ", ",
                      CountedWords(count, inner.words));
  }
  digest.words = datatype.is_predefined() && !datatype.name.empty()
                     ? absl::CEscape(datatype.name)
                     : absl::StrCat("{", digest.words, "}");
  if (digest.words.size() > kLongestWords)
    digest.words = digest.words.substr(0, kLongestWords) + "...";
  if (datatype.is_basic()) {
    const MPI_Datatype handle = HandleOf(datatype);
    digest.hash = {BitsOf(handle), SequenceHash::kBase};
    digest.is_untyped = handle == MPI_BYTE || handle == MPI_PACKED;
  }
  datatype.digest = std::make_shared<TypeDigest>(std::move(digest));
  return *datatype.digest;
}

// Returns nothing if the bytes end within a basic element.
std::optional<uint64_t> HashOfFront(Datatype& datatype, MPI_Count bytes) {
  SequenceHash front;
  const auto take = [&](Datatype& each, MPI_Count most) {
    const MPI_Count copies = std::min(most, bytes / each.size());
    front.Append(DigestOf(each).hash, copies);
    bytes -= copies * each.size();
    return copies == most;
  };
  take(datatype, bytes);
  for (const Datatype* cut = &datatype; cut != nullptr && bytes > 0;) {
    const auto part =
        std::ranges::find_if(cut->signature, [&](const Datatype::Part& each) {
          return !take(*each.datatype, each.count);
        });
    cut = part == cut->signature.end() ? nullptr : part->datatype.get();
  }
  return bytes == 0 ? std::optional(front.value) : std::nullopt;
}

}  // namespace

std::string Signature::Words() const {
  return datatype.view().empty() ? "nothing"
                                 : absl::StrCat(count, " x ", datatype.view());
}

TypedData Typed(Data data, MPI_Count count, MPI_Datatype datatype) {
  TypedData typed = {std::move(data), {}, {}};
  Datatype* const found = Find<Datatype>(datatype);
  if (found == nullptr) return typed;
  const TypeDigest& digest = DigestOf(*found);
  SequenceHash hash;
  hash.Append(digest.hash, count);
  typed.datatype = Ref(*found);
  typed.signature = {hash.value, static_cast<MPI_Count>(typed.data.size), count,
                     digest.is_untyped ? 1U : 0U, FixedText<48>(digest.words)};
  return typed;
}

absl::StatusOr<TypedData> TypedDataOf(const void* buffer, MPI_Count count,
                                      MPI_Datatype datatype) {
  PCOMM_ASSIGN_OR_RETURN(Data data, DataOf(buffer, count, datatype));
  return Typed(std::move(data), count, datatype);
}

bool AreAlike(const Signature& a, const Signature& b) {
  return a.bytes == b.bytes &&
         (a.hash == b.hash || a.is_untyped != 0 || b.is_untyped != 0);
}

bool BeginsWith(const TypedData& buffer, const Signature& message) {
  if (message.bytes == 0 || message.is_untyped != 0 ||
      buffer.signature.is_untyped != 0)
    return true;
  if (message.bytes == buffer.signature.bytes)
    return message.hash == buffer.signature.hash;
  return HashOfFront(*buffer.datatype, message.bytes) == message.hash;
}

bool OverlapsItself(const TypedData& buffer) {
  const Data& data = buffer.data;
  if (data.layout == nullptr) return false;
  MPI_Count& disjoint = DigestOf(*buffer.datatype).disjoint_count;
  if (buffer.signature.count <= disjoint) return false;
  if (Footprint(data.address, data.size, data.layout).OverlapsItself())
    return true;
  disjoint = buffer.signature.count;
  return false;
}

}  // namespace pcomm::mpi_internal::check
