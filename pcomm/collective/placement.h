// A placement puts a group's ranks in an order that keeps each host's together.

#ifndef PCOMM_COLLECTIVE_PLACEMENT_H_
#define PCOMM_COLLECTIVE_PLACEMENT_H_

#include <algorithm>
#include <span>
#include <vector>

namespace pcomm::collective_internal {

// Hosts are numbered by their lowest ranks. Where ranks fill them in equal
// blocks, as launchers lay jobs out, the placement keeps nothing for each rank
// or host.
class Placement {
 public:
  // `host_of` has a number for each rank, equal for those that share a host.
  explicit Placement(std::span<const int> host_of);

  int size() const { return size_; }
  int hosts() const { return hosts_; }

  int RankAt(int position) const {
    return ranks_.empty() ? position : ranks_[position];
  }
  int PositionOf(int rank) const {
    return ranks_.empty() ? rank : positions_[rank];
  }

  // Returns the position of a host's first rank, and size() for the host after
  // the last.
  int StartOf(int host) const {
    return starts_.empty() ? std::min(host * block_, size_) : starts_[host];
  }
  int SizeOf(int host) const { return StartOf(host + 1) - StartOf(host); }
  int HostAt(int position) const;

  bool has_even_hosts() const { return starts_.empty() && size_ % block_ == 0; }

 private:
  int size_;
  int hosts_ = 0;
  int block_ = 0;
  std::vector<int> ranks_;
  std::vector<int> positions_;
  std::vector<int> starts_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PLACEMENT_H_
