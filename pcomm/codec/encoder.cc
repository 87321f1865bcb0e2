#include "pcomm/codec/encoder.h"

#include <algorithm>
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
#include "pcomm/codec/internal/chooser.h"
#include "pcomm/codec/internal/crc.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/internal/history.h"
#include "pcomm/codec/internal/library_coder.h"
#include "pcomm/codec/internal/model.h"
#include "pcomm/codec/internal/predictor.h"
#include "pcomm/codec/options.h"

namespace pcomm::codec {
namespace {

using internal::Bytes;
using internal::Method;
using internal::MutableBytes;
using internal::Payload;

absl::Status MovedFrom() {
  return absl::FailedPreconditionError("this Encoder has been moved from");
}

}  // namespace

class Encoder::Impl {
 public:
  Impl(const Options& options, internal::History history)
      : options_(options),
        history_(std::move(history)),
        library_(ElementBytes(options.type)),
        predictor_(options.type),
        chooser_(options.type, history_.depth()) {}

  absl::StatusOr<size_t> Encode(Bytes message, MutableBytes frame, bool raw) {
    if (absl::Status s = Check(message, frame); !s.ok()) return s;
    const bool key = std::exchange(key_requested_, false);
    if (key) {
      history_.Clear();
      predictor_.Restart();
      checksum_ = 0;
    }

    const MutableBytes body = frame.subspan(kFrameHeaderBytes, message.size());
    std::optional<Payload> payload;
    if (!raw && !message.empty()) {
      payload = Compress(message, body.first(message.size() - 1));
    }
    if (!payload) {
      internal::Copy(message, body.data());
      payload = {Method::kRaw, message.size()};
    }
    if (payload->method == Method::kPredict) predictor_.MarkSent();

    const FrameInfo info = {.frame_bytes = kFrameHeaderBytes + payload->bytes,
                            .message_bytes = message.size(),
                            .sequence = sequence_++,
                            .stream_id = options_.stream_id,
                            .type = options_.type,
                            .key = key};
    frame = frame.first(info.frame_bytes);
    internal::WriteHeader(info, payload->method, frame);
    checksum_ = internal::ExtendCrc(internal::StartChecksum(checksum_, frame),
                                    message, history_.incoming());
    internal::WriteChecksum(checksum_, frame);
    history_.Push(message.size());
    return info.frame_bytes;
  }

  void RequestKeyFrame() { key_requested_ = true; }

 private:
  absl::Status Check(Bytes message, Bytes frame) const {
    if (message.size() > options_.max_message_bytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a message of ", message.size(), " bytes exceeds max_message_bytes, ",
          options_.max_message_bytes));
    }
    if (message.size() % ElementBytes(options_.type) != 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a message of ", message.size(), " bytes is no whole number of ",
          ElementTypeName(options_.type), " elements"));
    }
    if (frame.size() < MaxFrameBytes(message.size())) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the frame buffer has ", frame.size(), " bytes, but a message of ",
          message.size(), " bytes needs ", MaxFrameBytes(message.size())));
    }
    if (internal::Overlap(message, frame)) {
      return absl::InvalidArgumentError("the message and its frame overlap");
    }
    return absl::OkStatus();
  }

  // Each of these returns nothing if the message should go raw.
  std::optional<Payload> Compress(Bytes message, MutableBytes out) {
    const internal::Past past = history_.View(message.size());
    const bool delta = !past.empty();
    switch (options_.mode) {
      case Mode::kRaw:
        return std::nullopt;
      case Mode::kLz4:
        return Run(Method::kLz4, message, past, out);
      case Mode::kZstd:
        return Run(Method::kZstd, message, past, out);
      case Mode::kDeltaLz4:
        return Run(delta ? Method::kDeltaLz4 : Method::kShuffleLz4, message,
                   past, out);
      case Mode::kDeltaZstd:
        return Run(delta ? Method::kDeltaZstd : Method::kShuffleZstd, message,
                   past, out);
      case Mode::kPredict:
      case Mode::kAuto:
        break;
    }
    if (delta && internal::Equal(message, past[0])) {
      return Payload{Method::kRepeat, 0};
    }
    if (options_.mode == Mode::kPredict && HasPredictor()) {
      return Run(Method::kPredict, message, past, out);
    }
    return CompressAutomatically(message, past, out);
  }

  std::optional<Payload> CompressAutomatically(Bytes message,
                                               internal::Past past,
                                               MutableBytes out) {
    bool predicted = false;
    const auto code = [&](Method method, size_t offset, size_t bytes) {
      const MutableBytes room =
          out.first(std::min(out.size(), internal::WorthSending(bytes)));
      if (method == Method::kPredict) {
        return std::exchange(predicted, true)
                   ? predictor_.Rewrite(message, past, history_.scratch(), room)
                   : predictor_.Encode(message, past, history_.scratch(), room);
      }
      const uint8_t* const previous = past.empty() ? nullptr : past[0] + offset;
      return library_.Compress(method, message.subspan(offset, bytes),
                               {&previous, 1}, history_.scratch(), room);
    };
    return chooser_.Choose(message.size(), past.size(), code);
  }

  std::optional<Payload> Run(Method method, Bytes message, internal::Past past,
                             MutableBytes out) {
    const std::optional<size_t> bytes =
        method == Method::kPredict
            ? predictor_.Encode(message, past, history_.scratch(), out)
            : library_.Compress(method, message, past, history_.scratch(), out);
    if (!bytes) return std::nullopt;
    return Payload{method, *bytes};
  }

  bool HasPredictor() const { return internal::MaxOrder(options_.type) > 0; }

  const Options options_;
  internal::History history_;
  internal::LibraryCoder library_;
  internal::PredictEncoder predictor_;
  internal::Chooser chooser_;
  uint64_t sequence_ = 0;
  uint32_t checksum_ = 0;
  bool key_requested_ = true;
};

absl::StatusOr<Encoder> Encoder::Create(const Options& options) {
  absl::StatusOr<internal::History> history =
      internal::History::Create(options);
  if (!history.ok()) return history.status();
  return Encoder(std::make_unique<Impl>(options, *std::move(history)));
}

Encoder::Encoder(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Encoder::Encoder(Encoder&&) noexcept = default;
Encoder& Encoder::operator=(Encoder&&) noexcept = default;
Encoder::~Encoder() = default;

absl::StatusOr<size_t> Encoder::Encode(std::span<const std::byte> message,
                                       std::span<std::byte> frame) {
  if (impl_ == nullptr) return MovedFrom();
  return impl_->Encode(internal::AsBytes(message), internal::AsBytes(frame),
                       /*raw=*/false);
}

absl::StatusOr<size_t> Encoder::EncodeRaw(std::span<const std::byte> message,
                                          std::span<std::byte> frame) {
  if (impl_ == nullptr) return MovedFrom();
  return impl_->Encode(internal::AsBytes(message), internal::AsBytes(frame),
                       /*raw=*/true);
}

void Encoder::RequestKeyFrame() {
  if (impl_ != nullptr) impl_->RequestKeyFrame();
}

}  // namespace pcomm::codec
