// PCOMM_HAS_UCX says whether this build has the headers of UCX 1.19 or later.
// Without them, without_ucx.cc stands in for this whole package.

#ifndef PCOMM_NET_HAS_UCX_H_
#define PCOMM_NET_HAS_UCX_H_

#if __has_include(<ucp/api/ucp_version.h>)
#include <ucp/api/ucp_version.h>
#define PCOMM_HAS_UCX (UCP_API_VERSION >= UCP_VERSION(1, 19))
#else
#define PCOMM_HAS_UCX 0
#endif

#endif  // PCOMM_NET_HAS_UCX_H_
