#include "testing/suite/channel_ends.h"

#include <utility>

namespace pcomm::suite {

std::function<void(Rig&)> WithChannel(
    const ChannelOptions& options,
    std::function<void(Rig&, Sender<Word>&)> sending,
    std::function<void(Rig&, Receiver<Word>&)> receiving) {
  return [options, sending = std::move(sending),
          receiving = std::move(receiving)](Rig& rig) {
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(
          auto out, rig.world().OpenSender<Word>(Rank(1), "data", options));
      sending(rig, out);
    } else {
      ASSERT_OK_AND_ASSIGN(auto in,
                           rig.world().OpenReceiver<Word>(Rank(0), "data"));
      receiving(rig, in);
    }
  };
}

}  // namespace pcomm::suite
