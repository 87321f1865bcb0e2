// A rank that is a host of its own can cut itself off from others. Rank r has
// the address 10.0.0.<r+1>.

#ifndef PCOMM_TESTING_FAULTS_FIREWALL_H_
#define PCOMM_TESTING_FAULTS_FIREWALL_H_

#include <string>

#include "absl/status/status.h"

namespace pcomm::faults {

inline constexpr char kNft[] = "/usr/sbin/nft";
inline constexpr char kIp[] = "/usr/bin/ip";

// Returns OK, or why this machine cannot run hosts with firewalls.
absl::Status CheckFirewallsWork();

// Runs a command in this rank's network namespace, where it has the right to.
void Administer(const std::string& command);

// From now on this host silently drops all that comes from the host of `rank`.
void PartFrom(int rank);

}  // namespace pcomm::faults

#endif  // PCOMM_TESTING_FAULTS_FIREWALL_H_
