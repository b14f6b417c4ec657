// A report's command line, a word to a line, and what it then selects.

#include "libsample/base/text.h"
#include "libsample/query/report_options.h"
#include "libsample/query/specifications.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const std::string text = input.ConsumeRemainingBytesAsString();
  const auto lines = split(text.c_str(), '\n');
  const Arguments arguments({"opreport", "", "", {selection_options()}},
                            std::vector<std::string>(lines.begin(), lines.end()));
  Selection selection;
  SessionChoice sessions;
  read_specifications(arguments, arguments.operands(), selection, sessions);
  selection.symbols =
      split_list(join(arguments.values("include-symbols"), ","), Brackets::kHoldCommas);

  const CodeImage image{{.path = "/usr/bin/demo"}};
  const Function function{&image, "long f[abi:cxx11]<long>(long)"};
  selection.selects(Site{.image = &image, .frames = {{&function}}});
  selection.selects(
      Task{&image, Pid{5}, "demo", "demo --fast", Tid{6}, "worker", "/system.slice/demo"});
  selection.selects(EventRow{.name = "l2_rqsts:0x24"});
  const WallTime start(std::chrono::hours(500'000));
  const WallTime end = start + std::chrono::minutes(1);
  require(choose_slices({{.started = start, .ended = end}}, selection.time, {start, end})
              .slices.size() <= 1);
}

}  // namespace opsample
