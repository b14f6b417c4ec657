#include "libsample/events/cpus.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

std::vector<Cpu> read_cpus(std::string_view which) {
  const std::string path = fmt::format("/sys/devices/system/cpu/{}", which);
  auto cpus = parse_cpu_list(read_kernel_file(path), path);
  if (cpus.empty()) throw Error("cannot read {}; mount sysfs on /sys", path);
  return cpus;
}

}  // namespace

std::vector<Cpu> online_cpus() { return read_cpus("online"); }
std::vector<Cpu> present_cpus() { return read_cpus("present"); }

std::string first_cpu_info() {
  std::string text(4096, '\0');
  text.resize(read_at(open_regular("/proc/cpuinfo"), 0, text));
  return text;
}

std::vector<Cpu> choose_cpus(const std::vector<Cpu>& wanted) {
  const std::vector<Cpu> online = online_cpus();
  for (const Cpu cpu : wanted) {
    if (std::ranges::count(online, cpu) == 0) {
      throw Error("CPU {} is not online; give --cpu some of {}, or --cpu=all", raw(cpu),
                  format_cpu_list(online));
    }
  }
  return wanted.empty() ? online : wanted;
}

}  // namespace opsample
