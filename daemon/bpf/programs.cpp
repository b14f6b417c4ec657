#include "daemon/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "libsample/base/capabilities.h"
#include "libsample/base/error.h"
#include "libsample/base/mapping.h"

namespace opsample {
namespace {

constexpr std::string_view kBpfObject(
#include "daemon/bpf/kernel/programs.bpf.inc"
);

constexpr std::array kWaitPrograms{"on_fork", "on_wakeup", "on_switch"};

void check_bpf_is_usable() {
  if (!holds(Capability::kSysAdmin) && !(holds(Capability::kBpf) && holds(Capability::kPerfmon)))
    throw Restricted("BPF needs root, or CAP_BPF and CAP_PERFMON; use sudo");
  if (::access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    throw Error("this kernel doesn't describe its types; use one with CONFIG_DEBUG_INFO_BTF");
}

[[noreturn]] void throw_bpf_refusal(int code) {
  if (code == EPERM) {
    throw Restricted(
        "the kernel doesn't allow BPF here, as in a container or under lockdown; record from the "
        "host");
  }
  if (::libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, nullptr) == 0)
    throw Error("this kernel is too old for the BPF programs; they need Linux 5.18");
  throw Error("the kernel refused the BPF programs: {}; OPSAMPLE_BPF_LOG=1 shows why",
              errno_text(code));
}

int print_libbpf_warning(libbpf_print_level level, const char* format, va_list arguments) {
  return level == LIBBPF_WARN ? std::vfprintf(stderr, format, arguments) : 0;
}

class LoadedPrograms : public BpfPrograms {
 public:
  explicit LoadedPrograms(bool with_waits)
      : object_(::bpf_object__open_mem(kBpfObject.data(), kBpfObject.size(), nullptr)) {
    const int cpus = ::libbpf_num_possible_cpus();
    if (!object_ || cpus <= 0) throw errno_error("cannot prepare the BPF programs");
    resize("rings", cpus * bpf::kRingsOfCpu);
    resize("workspaces", cpus * bpf::kSwitchRing);
    for (const char* name : kWaitPrograms) ::bpf_program__set_autoload(program(name), with_waits);
    if (!with_waits) {
      resize("followed", 1);
      resize("busy_threads", 1);
    }
    if (const int result = ::bpf_object__load(object_.get()); result != 0)
      throw_bpf_refusal(-result);
    maps_ = {share<bpf::Control>("control").data(),
             share<bpf::Rule>("rules"),
             share<bpf::Line>("lines"),
             share<bpf::ProcessMappings>("processes"),
             share<__u64>("python_stamps"),
             share<__u64>("followed"),
             share<bpf::BusyThread>("busy_threads")};
    for (const char* name : kWaitPrograms) {
      if (with_waits && !links_.emplace_back(::bpf_program__attach(program(name))))
        throw_bpf_refusal(errno);
    }
  }

  const BpfMaps& maps() const override { return maps_; }
  bool times_waits() const override { return !links_.empty(); }

  void attach_to(const Fd& sampling_event) override {
    if (::ioctl(sampling_event.get(), PERF_EVENT_IOC_SET_BPF,
                ::bpf_program__fd(program("on_sample"))) != 0) {
      throw Error("the kernel won't run BPF on that event: {}; record with --unwind=cfi",
                  errno_text(errno));
    }
  }

  void set_ring(Cpu cpu, bpf::Ring ring, const Fd& output_event) override {
    const int index = raw(cpu) * bpf::kRingsOfCpu + ring;
    const int event = output_event.get();
    if (::bpf_map_update_elem(::bpf_map__fd(map("rings")), &index, &event, BPF_ANY) != 0)
      throw errno_error("cannot give the BPF programs a ring on CPU {}", raw(cpu));
  }

 private:
  struct Close {
    void operator()(bpf_object* object) const { ::bpf_object__close(object); }
    void operator()(bpf_link* link) const { ::bpf_link__destroy(link); }
  };

  bpf_map* map(const char* name) { return ::bpf_object__find_map_by_name(object_.get(), name); }
  bpf_program* program(const char* name) {
    return ::bpf_object__find_program_by_name(object_.get(), name);
  }
  void resize(const char* name, int entries) {
    ::bpf_map__set_max_entries(map(name), static_cast<__u32>(entries));
  }

  template <class Value>
  std::span<Value> share(const char* name) {
    static_assert(sizeof(Value) % 8 == 0, "the kernel rounds an array's values up to that");
    const std::size_t entries = ::bpf_map__max_entries(map(name));
    const MemoryMapping& memory = memories_.emplace_back(
        MemoryMapping::shared(::bpf_map__fd(map(name)), entries * sizeof(Value)));
    if (!memory) throw errno_error("cannot map the BPF programs' {}", name);
    return {reinterpret_cast<Value*>(memory.bytes().data()), entries};
  }

  std::unique_ptr<bpf_object, Close> object_;
  std::vector<MemoryMapping> memories_;
  std::vector<std::unique_ptr<bpf_link, Close>> links_;
  BpfMaps maps_;
};

}  // namespace

std::unique_ptr<BpfPrograms> BpfPrograms::load(Waits waits) {
  check_bpf_is_usable();
  ::libbpf_set_print(std::getenv("OPSAMPLE_BPF_LOG") != nullptr ? print_libbpf_warning : nullptr);
  try {
    return std::make_unique<LoadedPrograms>(waits == Waits::kIfPossible);
  } catch (const Error&) {
    // Only waits need the scheduler's statistics and tracepoints.
    if (waits == Waits::kNo) throw;
    return std::make_unique<LoadedPrograms>(false);
  }
}

}  // namespace opsample
