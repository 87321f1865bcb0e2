// A rank's children inherit the variables by which it has found its job. Such a
// child must neither wait for the rank's peers, nor take the rank's place in
// its next join. So a process that joins claims those variables, by adding a
// digest of them and its own id to PCOMM_JOINED, which its children inherit
// too. A launcher that the rank starts sets new values, which nobody has
// claimed.

#ifndef PCOMM_BOOT_HERITAGE_H_
#define PCOMM_BOOT_HERITAGE_H_

namespace pcomm::internal {

// Says which launchers' variables an ancestor of this process has claimed.
struct Heritage {
  bool any() const { return own_launcher || pmi || pmix || variables; }

  bool own_launcher = false;
  bool pmi = false;
  bool pmix = false;
  bool variables = false;  // These are RANK, WORLD_SIZE and their kin.
};

// Claims all others for this process. It changes the environment only if there
// is something new to claim.
Heritage ClaimLaunchersVariables();

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_HERITAGE_H_
