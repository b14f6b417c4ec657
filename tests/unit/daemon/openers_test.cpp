#include "daemon/images/openers.h"

#include <atomic>
#include <future>
#include <vector>

#include <gtest/gtest.h>

#include "libsample/base/error.h"

namespace opsample {
namespace {

// A file system that answers nothing until it is told to.
class HungMount : public testing::Test {
 protected:
  Answer<int> ask(Urgency urgency) {
    return openers.ask(Lane::of_device(1), urgency, [answers = answers_] {
      answers.wait();
      return 7;
    });
  }

  Openers openers{std::chrono::milliseconds(50)};
  std::promise<void> recovery;

 private:
  std::shared_future<void> answers_ = recovery.get_future();
};

TEST_F(HungMount, HoldsUpNoOtherLaneAndItsAnswersStillCome) {
  for (const Urgency urgency : {Urgency::kUrgent, Urgency::kBackground}) {
    std::vector<Answer<int>> hung;
    while (hung.size() < 300) hung.push_back(ask(urgency));
    const auto other = openers.ask(Lane::of_device(2), urgency, [] { return 1; });
    openers.wait_until([&] { return other.is_answered() && hung.back().is_settled(); });
    EXPECT_EQ(hung.front().get(), nullptr);
    EXPECT_EQ(hung.front().failure(), "");
  }
  EXPECT_EQ(openers.stuck_threads(), 32U);

  const Answer<int> late = ask(Urgency::kUrgent);
  EXPECT_TRUE(late.is_settled());
  recovery.set_value();
  openers.wait_until([&] { return late.is_answered(); });
  EXPECT_EQ(*late.get(), 7);
}

TEST(Openers, WorkThatFailsIsLateWithItsReasonAndIsTriedAgain) {
  Openers openers;
  const auto is_failing = std::make_shared<std::atomic<bool>>(true);
  const auto answer = openers.ask(Lane::of_device(1), Urgency::kUrgent, [is_failing] {
    if (*is_failing) throw Error("Input/output error");
    return 7;
  });
  openers.wait_until([&] { return answer.is_settled(); });
  EXPECT_EQ(answer.get(), nullptr);
  EXPECT_EQ(answer.failure(), "Input/output error");
  *is_failing = false;
  openers.wait_until([&] { return answer.is_answered(); });
  EXPECT_EQ(*answer.get(), 7);
}

}  // namespace
}  // namespace opsample
