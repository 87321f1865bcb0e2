#include "tools/cli/codec/report.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/codec/encoder.h"
#include "tools/cli/frame_file.h"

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
  FrameFile file;

  size_t bytes() const { return file.frames() * file.frame_bytes(); }
};

struct Measurement {
  size_t coded_bytes = 0;
  Seconds encoding{0};
  Seconds decoding{0};
};

absl::StatusOr<Input> OpenInput(const CodecReportOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(const codec::ElementType type,
                         codec::ParseElementType(options.type));
  const size_t frame_bytes = options.frame_bytes;
  if (frame_bytes == 0 || frame_bytes > codec::kMessageBytesLimit) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the frame size is ", frame_bytes, " bytes, but must be from 1 to ",
        codec::kMessageBytesLimit));
  }
  if (frame_bytes % codec::ElementBytes(type) != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the frame size, %d bytes, is no multiple of the %d bytes of an %s",
        frame_bytes, codec::ElementBytes(type), codec::ElementTypeName(type)));
  }
  PCOMM_ASSIGN_OR_RETURN(const FrameFile file,
                         FrameFile::Open(options.path, frame_bytes));
  return Input{options.path, type, file};
}

absl::StatusOr<Measurement> Measure(const Input& input, codec::Mode mode) {
  const size_t message_bytes = input.file.frame_bytes();
  const codec::Options options = {
      .type = input.type, .mode = mode, .max_message_bytes = message_bytes};
  PCOMM_ASSIGN_OR_RETURN(codec::Encoder encoder,
                         codec::Encoder::Create(options));
  PCOMM_ASSIGN_OR_RETURN(codec::Decoder decoder,
                         codec::Decoder::Create(options));

  std::vector<std::byte> message(message_bytes), decoded(message_bytes);
  std::vector<std::byte> frame(codec::MaxFrameBytes(message_bytes));
  Measurement total;
  for (size_t i = 0; i < input.file.frames(); ++i) {
    // The copy keeps the reading of the file out of the times.
    std::ranges::copy(input.file.frame(i), message.begin());
    const Clock::time_point start = Clock::now();
    PCOMM_ASSIGN_OR_RETURN(const size_t frame_bytes,
                           encoder.Encode(message, frame));
    const Clock::time_point encoded = Clock::now();
    PCOMM_ASSIGN_OR_RETURN(
        const size_t decoded_bytes,
        decoder.Decode(std::span(frame).first(frame_bytes), decoded));
    total.decoding += Clock::now() - encoded;
    total.encoding += encoded - start;
    total.coded_bytes += frame_bytes;
    if (decoded_bytes != message.size() || decoded != message) {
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
        input.path, input.file.frames(), input.file.frame_bytes(),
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
  PCOMM_ASSIGN_OR_RETURN(const Input input, OpenInput(options));

  // The modes take turns, so that a busy moment does not fall on one alone.
  std::vector<Measurement> best(
      std::size(kModes),
      {.encoding = Seconds::max(), .decoding = Seconds::max()});
  const size_t rounds =
      std::clamp<size_t>(kBytesPerMode / input.bytes(), 1, kMaxRounds);
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < best.size(); ++i) {
      PCOMM_ASSIGN_OR_RETURN(const Measurement m, Measure(input, kModes[i]));
      best[i] = {m.coded_bytes, std::min(best[i].encoding, m.encoding),
                 std::min(best[i].decoding, m.decoding)};
    }
  }
  Print(input, best, options.json, out);
  if (!out.flush()) return absl::UnavailableError("cannot write the report");
  return absl::OkStatus();
}

}  // namespace pcomm::cli
