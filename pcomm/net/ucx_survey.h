#ifndef PCOMM_NET_UCX_SURVEY_H_
#define PCOMM_NET_UCX_SURVEY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/net/ucx_options.h"

namespace pcomm::internal {

// Says which UCX a job would get on this host, and what that offers.
struct UcxSurvey {
  std::string version;
  std::string file;
  // Each is a transport with its device, as in "tcp/eth0".
  absl::StatusOr<std::vector<std::string>> devices = std::vector<std::string>();
  bool has_cards = false;
  std::string why_no_cards = {};  // It is empty unless cards were left out.
};

// Fails if UCX cannot be loaded. It opens no port.
absl::StatusOr<UcxSurvey> SurveyUcx(const UcxOptions& options);

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_SURVEY_H_
