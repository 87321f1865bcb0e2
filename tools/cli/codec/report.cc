#include "tools/cli/codec/report.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/encoder.h"

namespace pcomm::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr codec::Mode kModes[] = {
    codec::Mode::kRaw,      codec::Mode::kLz4,       codec::Mode::kZstd,
    codec::Mode::kDeltaLz4, codec::Mode::kDeltaZstd, codec::Mode::kPredict,
    codec::Mode::kAuto};

// A small file is run again, and each mode's best time counts.
constexpr size_t kMaxRounds = 15;
constexpr size_t kBytesPerMode = 64 << 20;

struct Input {
  std::string path;
  codec::ElementType type;
  size_t message_bytes;
  size_t messages;

  size_t bytes() const { return messages * message_bytes; }
};

struct Measurement {
  size_t coded_bytes = 0;
  Seconds encoding{0};
  Seconds decoding{0};
};

absl::StatusOr<Input> CheckInput(const CodecReportOptions& options) {
  const absl::StatusOr<codec::ElementType> type =
      codec::ParseElementType(options.type);
  if (!type.ok()) return type.status();
  const size_t frame_bytes = options.frame_bytes;
  if (frame_bytes == 0 || frame_bytes > codec::kMessageBytesLimit) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the frame size is ", frame_bytes, " bytes, but must be from 1 to ",
        codec::kMessageBytesLimit));
  }
  if (frame_bytes % codec::ElementBytes(*type) != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the frame size, %d bytes, is no multiple of the %d bytes of an %s",
        frame_bytes, codec::ElementBytes(*type),
        codec::ElementTypeName(*type)));
  }
  std::error_code error;
  const size_t file_bytes = std::filesystem::file_size(options.path, error);
  if (error) {
    return absl::ErrnoToStatus(
        error.value(),
        absl::StrCat("cannot read ", options.path, " as a regular file"));
  }
  if (file_bytes == 0) {
    return absl::InvalidArgumentError(absl::StrCat(options.path, " is empty"));
  }
  if (file_bytes % frame_bytes != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has %d bytes, which is no multiple of the frame size, %d bytes",
        options.path, file_bytes, frame_bytes));
  }
  return Input{options.path, *type, frame_bytes, file_bytes / frame_bytes};
}

absl::StatusOr<Measurement> Measure(const Input& input, codec::Mode mode) {
  std::ifstream file(input.path, std::ios::binary);
  if (!file) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot open ", input.path));
  }
  const codec::Options options = {.type = input.type,
                                  .mode = mode,
                                  .max_message_bytes = input.message_bytes};
  absl::StatusOr<codec::Encoder> encoder = codec::Encoder::Create(options);
  if (!encoder.ok()) return encoder.status();
  absl::StatusOr<codec::Decoder> decoder = codec::Decoder::Create(options);
  if (!decoder.ok()) return decoder.status();

  std::vector<char> message(input.message_bytes), decoded(input.message_bytes);
  std::vector<std::byte> frame(codec::MaxFrameBytes(input.message_bytes));
  Measurement total;
  for (size_t i = 0; i < input.messages; ++i) {
    if (!file.read(message.data(), std::ssize(message))) {
      return absl::DataLossError(
          absl::StrCat("cannot read frame ", i, " of ", input.path));
    }
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<size_t> frame_bytes =
        encoder->Encode(std::as_bytes(std::span(message)), frame);
    const Clock::time_point encoded = Clock::now();
    if (!frame_bytes.ok()) return frame_bytes.status();
    const absl::StatusOr<size_t> decoded_bytes =
        decoder->Decode(std::span(frame).first(*frame_bytes),
                        std::as_writable_bytes(std::span(decoded)));
    total.decoding += Clock::now() - encoded;
    total.encoding += encoded - start;
    total.coded_bytes += *frame_bytes;
    if (!decoded_bytes.ok()) return decoded_bytes.status();
    if (*decoded_bytes != message.size() || decoded != message) {
      return absl::InternalError(absl::StrCat("mode ", codec::ModeName(mode),
                                              " changed frame ", i, " of ",
                                              input.path));
    }
  }
  return total;
}

void Print(const Input& input, std::span<const Measurement> measurements,
           bool json, std::ostream& out) {
  if (json) {
    out << "[";
  } else {
    out << absl::StrFormat(
        "%s: %d frames of %d bytes, %s; every mode round-trips\n\n"
        "mode           ratio  encode GB/s  decode GB/s  pays below\n",
        input.path, input.messages, input.message_bytes,
        codec::ElementTypeName(input.type));
  }
  const auto bytes = static_cast<double>(input.bytes());
  for (size_t i = 0; i < measurements.size(); ++i) {
    const Measurement& m = measurements[i];
    const auto coded_bytes = static_cast<double>(m.coded_bytes);
    const double encode_gbps = bytes / m.encoding.count() / 1e9;
    const double decode_gbps = bytes / m.decoding.count() / 1e9;
    // The link on which the saved bytes take as long as coding them does.
    const double break_even_gbit = std::max(0.0, bytes - coded_bytes) * 8 /
                                   (m.encoding + m.decoding).count() / 1e9;
    if (json) {
      out << absl::StrFormat(
          "%s\n  {\"mode\": \"%s\", \"ratio\": %.4f, \"encode_gbps\": %.4f, "
          "\"decode_gbps\": %.4f, \"pays_below_gbit_per_s\": %.4f}",
          i == 0 ? "" : ",", codec::ModeName(kModes[i]), bytes / coded_bytes,
          encode_gbps, decode_gbps, break_even_gbit);
    } else {
      out << absl::StrFormat(
          "%-10s %9.3f %12.2f %12.2f  %s\n", codec::ModeName(kModes[i]),
          bytes / coded_bytes, encode_gbps, decode_gbps,
          break_even_gbit > 0 ? absl::StrFormat("%.2f Gbit/s", break_even_gbit)
                              : "never");
    }
  }
  if (json) out << "\n]\n";
}

}  // namespace

absl::Status RunCodecReport(const CodecReportOptions& options,
                            std::ostream& out) {
  const absl::StatusOr<Input> input = CheckInput(options);
  if (!input.ok()) return input.status();

  // The modes take turns, so that a busy moment does not fall on one alone.
  std::vector<Measurement> best(
      std::size(kModes),
      {.encoding = Seconds::max(), .decoding = Seconds::max()});
  const size_t rounds =
      std::clamp<size_t>(kBytesPerMode / input->bytes(), 1, kMaxRounds);
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < best.size(); ++i) {
      const absl::StatusOr<Measurement> m = Measure(*input, kModes[i]);
      if (!m.ok()) return m.status();
      best[i] = {m->coded_bytes, std::min(best[i].encoding, m->encoding),
                 std::min(best[i].decoding, m->decoding)};
    }
  }
  Print(*input, best, options.json, out);
  if (!out.flush()) return absl::UnavailableError("cannot write the report");
  return absl::OkStatus();
}

}  // namespace pcomm::cli
