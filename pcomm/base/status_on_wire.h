#ifndef PCOMM_BASE_STATUS_ON_WIRE_H_
#define PCOMM_BASE_STATUS_ON_WIRE_H_

#include <cstdint>
#include <string>
#include <tuple>

#include "absl/status/status.h"

namespace pcomm::internal {

// An error as it travels to another rank. Its text is cut to fit a frame.
struct StatusOnWire {
  static StatusOnWire Of(const absl::Status& error) {
    return {static_cast<uint8_t>(error.code()),
            std::string(error.message().substr(0, 2000))};
  }

  // The result is never OK, whatever a peer sent.
  absl::Status ToError() const {
    const auto known = static_cast<absl::StatusCode>(code);
    const bool is_error =
        code != 0 && known <= absl::StatusCode::kUnauthenticated;
    return {is_error ? known : absl::StatusCode::kUnknown, message};
  }

  uint8_t code = 0;
  std::string message = {};
  static auto Fields(auto& s) { return std::tie(s.code, s.message); }
};

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_STATUS_ON_WIRE_H_
