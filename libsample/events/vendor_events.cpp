#include "libsample/events/vendor_events.h"

// This brings a copy of the kernel's header, which must not meet the original.
#include <perfmon/pfmlib_perf_event.h>

#include "config.h"
#include "libsample/base/error.h"
#include "libsample/base/shared_library.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

#ifdef OPSAMPLE_STATIC
#define PFM(name) name
bool has_library() { return true; }
#else
#define PFM(name) library().function<decltype(name)>(#name)
const SharedLibrary& library() {
  static const SharedLibrary loaded("libpfm.so.4");
  return loaded;
}
bool has_library() { return static_cast<bool>(library()); }
#endif

std::vector<pfm_pmu_info_t> core_pmus() {
  std::vector<pfm_pmu_info_t> pmus;
  for (int number = PFM_PMU_NONE; number < PFM_PMU_MAX; ++number) {
    pfm_pmu_info_t pmu{};
    pmu.size = sizeof pmu;
    if (PFM(pfm_get_pmu_info)(static_cast<pfm_pmu_t>(number), &pmu) == PFM_SUCCESS &&
        pmu.is_present != 0 && pmu.type == PFM_PMU_TYPE_CORE) {
      pmus.push_back(pmu);
    }
  }
  return pmus;
}

ListedEvent describe(int index) {
  pfm_event_info_t event{};
  event.size = sizeof event;
  if (PFM(pfm_get_event_info)(index, PFM_OS_NONE, &event) != PFM_SUCCESS) return {};
  ListedEvent listed{event.name, event.desc == nullptr ? "" : event.desc};
  for (int number = 0; number < event.nattrs; ++number) {
    pfm_event_attr_info_t mask{};
    mask.size = sizeof mask;
    if (PFM(pfm_get_event_attr_info)(index, number, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
        mask.type == PFM_ATTR_UMASK) {
      listed.unit_masks.push_back(fmt::format("{} ({:#04x}): {}", mask.name,
                                              std::uint64_t{mask.code},
                                              mask.desc == nullptr ? "" : mask.desc));
    }
  }
  return listed;
}

}  // namespace

VendorEvents::VendorEvents() : is_ready_(has_library() && PFM(pfm_initialize)() == PFM_SUCCESS) {}

std::string VendorEvents::problem() const {
  if (!has_library()) return "vendors' event names need libpfm.so.4; install the package libpfm4";
  return cpu_types().empty()
             ? "libpfm4 doesn't know this CPU; generic, sysfs and raw events still work"
             : "";
}

std::vector<std::string> VendorEvents::cpu_types() const {
  std::vector<std::string> types;
  if (!is_ready_) return types;
  for (const pfm_pmu_info_t& pmu : core_pmus())
    types.push_back(fmt::format("{} ({})", pmu.name, pmu.desc));
  return types;
}

std::vector<ListedEvent> VendorEvents::list() const {
  std::vector<ListedEvent> events;
  if (!is_ready_) return events;
  for (const pfm_pmu_info_t& pmu : core_pmus()) {
    for (int index = pmu.first_event; index != -1; index = PFM(pfm_get_event_next)(index)) {
      if (ListedEvent event = describe(index); !event.name.empty())
        events.push_back(std::move(event));
    }
  }
  return events;
}

std::optional<EventCode> VendorEvents::encode(const std::string& name) const {
  if (!is_ready_) return std::nullopt;
  perf_event_attr attr{};
  attr.size = sizeof attr;
  pfm_perf_encode_arg_t request{};
  request.attr = &attr;
  request.size = sizeof request;
  const int result = PFM(pfm_get_os_event_encoding)(name.c_str(), PFM_PLM0 | PFM_PLM3,
                                                    PFM_OS_PERF_EVENT, &request);
  if (result == PFM_SUCCESS && attr.exclude_kernel + attr.exclude_user > 0) {
    throw UsageError("in '{}', choose user space or the kernel with a final :u or :k", name);
  }
  if (result == PFM_SUCCESS)
    return EventCode{attr.type, attr.config, attr.bp_addr, attr.bp_len};  // config1 and config2
  if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_NOTSUPP) return std::nullopt;
  throw UsageError("'{}': {}; `ophelp {}` lists its unit masks", name, PFM(pfm_strerror)(result),
                   lower_case(name.substr(0, name.find(':'))));
}

}  // namespace opsample
