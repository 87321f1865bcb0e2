// This is all of the package in a build for one host; see has_ucx.h.

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/net/ucx_carrier.h"
#include "pcomm/net/ucx_options.h"
#include "pcomm/net/ucx_survey.h"

namespace pcomm::internal {
namespace {

absl::Status BuiltWithoutUcxError() {
  return absl::FailedPreconditionError(
      "UCX is needed, but pcomm was built without its headers; install UCX "
      "1.19 or later under PCOMM_PREFIX or /usr, and build again");
}

}  // namespace

absl::StatusOr<std::unique_ptr<UcxCarrier>> UcxCarrier::Create(
    const UcxOptions& /*options*/, int /*rank*/, int /*job_size*/,
    uint64_t /*job_secret*/) {
  return BuiltWithoutUcxError();
}

absl::StatusOr<UcxSurvey> SurveyUcx(const UcxOptions& /*options*/) {
  return BuiltWithoutUcxError();
}

}  // namespace pcomm::internal
