#ifndef PCOMM_CODEC_TESTING_REFUSAL_H_
#define PCOMM_CODEC_TESTING_REFUSAL_H_

#include <string_view>

#include "absl/status/status.h"
#include "gtest/gtest.h"

namespace pcomm::codec {

// Whether `status` has this code, and a message that contains `words`.
inline testing::AssertionResult IsRefusal(const absl::Status& status,
                                          absl::StatusCode code,
                                          std::string_view words) {
  if (status.code() == code &&
      status.message().find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the status is " << status;
}

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_TESTING_REFUSAL_H_
