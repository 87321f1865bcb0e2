// The channel that most tests need: of words, from rank 0 to rank 1.

#ifndef PCOMM_TESTING_SUITE_CHANNEL_ENDS_H_
#define PCOMM_TESTING_SUITE_CHANNEL_ENDS_H_

#include <functional>

#include "pcomm/pcomm.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {

// A body for two ranks, which opens the channel 'data' and hands each its end.
std::function<void(Rig&)> WithChannel(
    const ChannelOptions& options,
    std::function<void(Rig&, Sender<Word>&)> sending,
    std::function<void(Rig&, Receiver<Word>&)> receiving);

}  // namespace pcomm::suite

#endif  // PCOMM_TESTING_SUITE_CHANNEL_ENDS_H_
