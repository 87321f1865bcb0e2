#include "pcomm/codec/decoder.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/codec/frame.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/crc.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/internal/history.h"
#include "pcomm/codec/internal/library_coder.h"
#include "pcomm/codec/internal/model.h"
#include "pcomm/codec/internal/predictor.h"
#include "pcomm/codec/options.h"

namespace pcomm::codec {

using internal::Bytes;
using internal::Method;
using internal::MutableBytes;

class Decoder::Impl {
 public:
  Impl(const Options& options, internal::History history)
      : options_(options),
        history_(std::move(history)),
        library_(ElementBytes(options.type)) {}

  absl::StatusOr<size_t> Decode(Bytes frame, MutableBytes message) {
    const absl::StatusOr<internal::FrameHeader> header =
        internal::ParseHeader(frame);
    if (!header.ok()) return header.status();
    const FrameInfo& info = header->info;
    absl::Status s = CheckPlace(info);
    if (s.ok()) s = CheckSizes(info, frame, message);
    if (!s.ok()) return InFrame(info, s);

    message = message.first(info.message_bytes);
    std::optional<internal::Model> model = info.key ? std::nullopt : model_;
    s = Expand(*header, frame.subspan(kFrameHeaderBytes), model, message);
    if (!s.ok()) return InFrame(info, s);
    const uint32_t start =
        internal::StartChecksum(info.key ? 0 : checksum_, frame);
    if (internal::ExtendCrc(start, message, history_.incoming()) !=
        header->checksum) {
      return InFrame(info,
                     absl::DataLossError("wrong checksum; the frame is damaged "
                                         "or belongs to another stream"));
    }

    if (info.key) history_.Clear();
    history_.Push(message.size());
    model_ = model;
    checksum_ = header->checksum;
    next_sequence_ = info.sequence + 1;
    return message.size();
  }

 private:
  static absl::Status InFrame(const FrameInfo& info, const absl::Status& s) {
    return absl::Status(
        s.code(), absl::StrCat("frame ", info.sequence, ": ", s.message()));
  }

  absl::Status CheckPlace(const FrameInfo& info) const {
    if (info.stream_id != options_.stream_id) {
      return absl::FailedPreconditionError(
          absl::StrCat("belongs to stream ", info.stream_id,
                       ", but this decoder reads stream ", options_.stream_id));
    }
    if (info.type != options_.type) {
      return absl::FailedPreconditionError(absl::StrCat(
          "holds ", ElementTypeName(info.type), ", but this decoder reads ",
          ElementTypeName(options_.type)));
    }
    if (info.sequence < next_sequence_) {
      return absl::AlreadyExistsError(
          absl::StrCat("repeated or late; expected frame ", next_sequence_));
    }
    if (info.key) return absl::OkStatus();
    if (next_sequence_ == 0) {
      return absl::FailedPreconditionError(
          "decoding must start at a key frame, and this is none");
    }
    if (info.sequence > next_sequence_) {
      return absl::DataLossError(
          absl::StrCat("frames were lost; expected frame ", next_sequence_,
                       " or a key frame"));
    }
    return absl::OkStatus();
  }

  absl::Status CheckSizes(const FrameInfo& info, Bytes frame,
                          Bytes message) const {
    if (info.message_bytes > options_.max_message_bytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "claims a message of ", info.message_bytes,
          " bytes, but max_message_bytes is ", options_.max_message_bytes));
    }
    if (frame.size() != info.frame_bytes) {
      return absl::DataLossError(absl::StrCat("has ", frame.size(),
                                              " bytes, but its header says ",
                                              info.frame_bytes));
    }
    if (message.size() < info.message_bytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("holds a message of ", info.message_bytes,
                       " bytes, but the buffer has ", message.size()));
    }
    if (internal::Overlap(frame, message.first(info.message_bytes))) {
      return absl::InvalidArgumentError("overlaps the message buffer");
    }
    return absl::OkStatus();
  }

  // The `count` messages before this one, which a key frame does not have.
  absl::StatusOr<internal::Past> Recall(const FrameInfo& info, size_t count) {
    if (count == 0) return internal::Past();
    if (count > history_.depth()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "needs ", count, " earlier messages, but this decoder's mode and ",
          "max_history_bytes let it keep ", history_.depth()));
    }
    const internal::Past past = history_.View(info.message_bytes);
    if (info.key || count > past.size()) {
      return absl::DataLossError(
          "damaged; refers to a message from before its key frame");
    }
    return past.first(count);
  }

  absl::Status Expand(const internal::FrameHeader& header, Bytes payload,
                      std::optional<internal::Model>& model,
                      MutableBytes message) {
    const Method method = header.method;
    if (method == Method::kPredict) {
      return ExpandPrediction(header.info, payload, model, message);
    }
    const absl::StatusOr<internal::Past> past =
        Recall(header.info,
               method == Method::kRepeat || internal::IsDelta(method) ? 1 : 0);
    if (!past.ok()) return past.status();
    if (method == Method::kRaw || method == Method::kRepeat) {
      internal::Copy(method == Method::kRaw
                         ? payload
                         : Bytes(past->front(), message.size()),
                     message.data());
      return absl::OkStatus();
    }
    return library_.Decompress(method, payload, *past, history_.scratch(),
                               message);
  }

  absl::Status ExpandPrediction(const FrameInfo& info, Bytes payload,
                                std::optional<internal::Model>& model,
                                MutableBytes message) {
    const absl::StatusOr<internal::PredictPayload> parsed =
        internal::ParsePredictPayload(options_.type, payload, model);
    if (!parsed.ok()) return parsed.status();
    model = parsed->model;
    const absl::StatusOr<internal::Past> past = Recall(info, model->order);
    if (!past.ok()) return past.status();
    return internal::DecodePredictPayload(options_.type, *parsed, *past,
                                          history_.scratch(), message);
  }

  const Options options_;
  internal::History history_;
  internal::LibraryCoder library_;
  // The last model since the key frame.
  std::optional<internal::Model> model_;
  // Zero until a frame has been decoded.
  uint64_t next_sequence_ = 0;
  uint32_t checksum_ = 0;
};

absl::StatusOr<Decoder> Decoder::Create(const Options& options) {
  absl::StatusOr<internal::History> history =
      internal::History::Create(options);
  if (!history.ok()) return history.status();
  return Decoder(std::make_unique<Impl>(options, *std::move(history)));
}

Decoder::Decoder(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

absl::StatusOr<size_t> Decoder::Decode(std::span<const std::byte> frame,
                                       std::span<std::byte> message) {
  if (impl_ == nullptr) {
    return absl::FailedPreconditionError("this Decoder has been moved from");
  }
  return impl_->Decode(internal::AsBytes(frame), internal::AsBytes(message));
}

}  // namespace pcomm::codec
