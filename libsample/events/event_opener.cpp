#include "libsample/events/event_opener.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace opsample {
namespace {

class Kernel : public EventOpener {
 public:
  Fd open(const perf_event_attr& attr, std::optional<Tid> thread, Cpu cpu,
          int group) const override {
    perf_event_attr copy = attr;  // the kernel may write to it
    return Fd(static_cast<int>(::syscall(SYS_perf_event_open, &copy, thread ? raw(*thread) : -1,
                                         raw(cpu), group, PERF_FLAG_FD_CLOEXEC)));
  }
};

}  // namespace

const EventOpener& running_kernel() {
  static const Kernel kernel;
  return kernel;
}

}  // namespace opsample
