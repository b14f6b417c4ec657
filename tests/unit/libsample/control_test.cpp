#include <random>

#include "libsample/base/child.h"
#include "libsample/control/channel.h"
#include "libsample/control/messages.h"
#include "libsample/control/settings.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

TEST(Settings, SurviveTheirOwnText) {
  Settings settings;
  settings.set("event", "cycles:1000,page-faults:u");
  settings.set("image", "/opt/a #1/b\\,c,lib*.so");
  settings.set("cpu", "3,1-2");
  settings.set("vmlinux", "'quoted'");
  settings.set("separate", "all");
  EXPECT_EQ(Settings::from_text(settings.to_text(), ""), settings);
  EXPECT_EQ(Settings{}.to_text(), "");
  EXPECT_TRUE(fails_with("begins a comment", [&] { settings.set("image", "a\" #b"); }));
}

TEST(Settings, AreReadAsPeopleSaveThem) {
  const Settings clean =
      Settings::from_text("frequency = 99\nring-size = 1M\nvmlinux = none\n", "");
  EXPECT_EQ(clean.frequency, 99U);
  for (const char* text :
       {"\uFEFFfrequency = 99\r\nring-size = 1M\r\n\r\nvmlinux = none",
        "frequency=99\rring-size=1M\rvmlinux=none\r",
        "frequency = 99 # was \"997\"\nring-size = \"1M\"\t# or \"2M\"\nvmlinux = \"none\" # a # b",
        "frequency\xC2\xA0=\xC2\xA0 99\nring-size=1M\nvmlinux=none",
        "; note\n  Frequency\t=\t\"99\"\nRING_SIZE = 1m # why\nvmlinux = NONE \n"}) {
    EXPECT_EQ(Settings::from_text(text, ""), clean) << text;
  }
}

TEST(Settings, AmbiguousTextIsRefusedWithItsLine) {
  EXPECT_TRUE(fails_with("f, line 2: 'cpu' is set twice",
                         [] { Settings::from_text("cpu=0\ncpu=1", "f"); }));
  EXPECT_TRUE(fails_with("no setting 'rate'", [] { Settings::from_text("rate = 1", "f"); }));
  EXPECT_TRUE(fails_with("UTF-16", [] { Settings::from_text(std::string("c\0p\0", 4), "f"); }));
}

TEST(Messages, ArriveWhole) {
  auto [one, other] = socket_pair();
  Channel sender(std::move(one));
  Channel receiver(std::move(other));
  EXPECT_FALSE(receiver.receive(Channel::Wait::kNo));
  const std::string name(10'000, 'n');
  ASSERT_TRUE(
      sender.send(encode(Request{.action = Action::kSave, .name = name}), Channel::Wait::kYes));
  const Request request = decode_request(receiver.receive(Channel::Wait::kNo).value_or(""));
  EXPECT_EQ(request.action, Action::kSave);
  EXPECT_EQ(request.name, name);
  EXPECT_TRUE(fails_with(
      "1 MiB", [&] { sender.send(std::string(kLargestMessage + 1, 'x'), Channel::Wait::kNo); }));
}

TEST(Messages, GarbledOnesAreRefusedWithoutLargeAllocations) {
  const std::string good = encode(Reply{.error = "e", .notices = {"a", "b"}});
  for (std::size_t size = 0; size < good.size(); ++size) {
    EXPECT_THROW(decode_reply(good.substr(0, size)), Error);
  }
  std::string huge = good;
  huge.replace(8, 8, bytes_of(std::uint64_t{1} << 32));
  EXPECT_TRUE(fails_with("out of range", [&] { decode_reply(huge); }));
  EXPECT_TRUE(fails_with("another release", [&] { decode_reply("\x7f" + good.substr(1)); }));
}

}  // namespace
}  // namespace opsample
