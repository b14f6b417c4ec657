#include "daemon/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "libsample/base/capabilities.h"
#include "libsample/base/error.h"
#include "libsample/base/mapping.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

constexpr std::string_view kBpfObject(
#include "daemon/bpf/kernel/programs.bpf.inc"
);
constexpr std::string_view kBpfObjectWithCast(
#include "daemon/bpf/kernel/programs.bpf.cast.inc"
);

// Recording calls is quicker with bpf_rdonly_cast. One object can't merely try it: libbpf looks for
// what the kernel lacks in its modules, and fails there without CAP_SYS_ADMIN, as in the service.
bpf_object* open_object_for(BpfParts parts) {
  const std::unique_ptr<btf, void (*)(btf*)> types(
      parts.calls ? ::btf__load_vmlinux_btf() : nullptr, ::btf__free);
  const bool has_cast = types && ::btf__find_by_name(types.get(), "bpf_rdonly_cast") > 0;
  const std::string_view object = has_cast ? kBpfObjectWithCast : kBpfObject;
  return ::bpf_object__open_mem(object.data(), object.size(), nullptr);
}

// All but the one for samples, and whether each is wanted.
std::vector<std::pair<const char*, bool>> tracing_programs(BpfParts parts) {
  return {{"on_fork", parts.waits || parts.calls},
          {"on_wakeup", parts.waits},
          {"on_switch", parts.waits},
          {"on_return", parts.calls},
          {"on_call", parts.calls},
          {"list_calls", parts.calls},
          {"on_submit", parts.requests},
          {"on_request_done", parts.requests},
          {"on_bio_done", parts.requests}};
}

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
  constexpr int kLoopHelper = 181;  // BPF_FUNC_loop, which headers before Linux 5.17 lack
  const auto helper = static_cast<bpf_func_id>(kLoopHelper);
  if (::libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, nullptr) == 0)
    throw Error("this kernel is too old for the BPF programs; they need Linux 5.18");
  if (code == ESRCH) {
    throw Error(
        "this kernel lacks a tracepoint that the BPF programs need; use one with "
        "CONFIG_FTRACE_SYSCALLS and CONFIG_BLOCK");
  }
  throw Error("the kernel refused the BPF programs: {}; OPSAMPLE_BPF_LOG=1 shows why",
              errno_text(code));
}

int print_libbpf_warning(libbpf_print_level level, const char* format, va_list arguments) {
  return level == LIBBPF_WARN ? std::vfprintf(stderr, format, arguments) : 0;
}

class LoadedPrograms : public BpfPrograms {
 public:
  explicit LoadedPrograms(BpfParts parts) : object_(open_object_for(parts)) {
    const int cpus = ::libbpf_num_possible_cpus();
    if (!object_ || cpus <= 0) throw errno_error("cannot prepare the BPF programs");
    resize("rings", cpus * bpf::kRingsOfCpu);
    const bpf::Ring last_with_stacks = parts.calls   ? bpf::kCallRing
                                       : parts.waits ? bpf::kWaitStackRing
                                                     : bpf::kStackRing;
    resize("workspaces", cpus * (last_with_stacks + 1));
    if (parts.calls) resize("sum_tables", cpus * (parts.requests ? bpf::kBioSums + 1 : 1));
    if (!parts.calls) resize("known_targets", 1);
    if (!parts.requests) resize("submissions", 1);
    if (!parts.waits) resize("busy_threads", 1);
    if (!parts.waits && !parts.calls) resize("followed", 1);
    for (const auto& [name, is_wanted] : tracing_programs(parts))
      ::bpf_program__set_autoload(program(name), is_wanted);
    if (const int result = ::bpf_object__load(object_.get()); result != 0)
      throw_bpf_refusal(-result);
    maps_ = {share<bpf::Control>("control").data(),
             share<bpf::Rule>("rules"),
             share<bpf::Line>("lines"),
             share<bpf::ProcessMappings>("processes"),
             share<__u64>("python_stamps"),
             share<__u64>("followed"),
             share<bpf::BusyThread>("busy_threads"),
             share<bpf::OperationControl>("operation_control").data(),
             share<bpf::SumTable>("sum_tables"),
             share<bpf::KnownTarget>("known_targets")};
    maps_.control->cpus = static_cast<__u32>(cpus);
    for (const auto& [name, is_wanted] : tracing_programs(parts)) {
      if (is_wanted && !links_.emplace(name, ::bpf_program__attach(program(name))).first->second)
        throw_bpf_refusal(errno);
    }
  }

  const BpfMaps& maps() const override { return maps_; }
  bool times_waits() const override { return links_.contains("on_switch"); }

  // A call is lost if either of its ends is skipped, so it may count twice here.
  SkippedRuns skipped_runs() const override {
    return {misses_of("on_call") + misses_of("on_return"),
            misses_of("on_request_done") + misses_of("on_bio_done")};
  }

  std::vector<bpf::OperationSum> calls_in_progress() const override {
    const Fd listing(::bpf_iter_create(::bpf_link__fd(links_.at("list_calls").get())));
    std::vector<bpf::OperationSum> calls;
    for (bpf::OperationSum call{};;) {
      const ssize_t size = listing ? ::read(listing.get(), &call, sizeof call) : -1;
      // The kernel pauses after a million threads that gave nothing.
      if (size < 0 && errno == EAGAIN) continue;
      if (size < 0) notice("warning: calls that have not ended are left out: " + errno_text(errno));
      if (size != sizeof call) return calls;
      calls.push_back(call);
    }
  }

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
  bpf_program* program(const char* name) const {
    return ::bpf_object__find_program_by_name(object_.get(), name);
  }
  std::uint64_t misses_of(const char* name) const {
    // bpf_prog_info up to the field that follows run_cnt, which headers before Linux 5.12 lack.
    struct {
      std::array<char, offsetof(bpf_prog_info, run_cnt) + sizeof(__u64)> earlier_fields;
      __u64 recursion_misses;
    } info{};
    __u32 size = sizeof info;
    if (links_.contains(name))
      ::bpf_obj_get_info_by_fd(::bpf_program__fd(program(name)), &info, &size);
    return info.recursion_misses;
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
  std::map<std::string_view, std::unique_ptr<bpf_link, Close>> links_;
  BpfMaps maps_;
};

}  // namespace

std::unique_ptr<BpfPrograms> BpfPrograms::load(BpfParts parts) {
  check_bpf_is_usable();
  ::libbpf_set_print(std::getenv("OPSAMPLE_BPF_LOG") != nullptr ? print_libbpf_warning : nullptr);
  try {
    return std::make_unique<LoadedPrograms>(parts);
  } catch (const Error&) {
    // Only waits need the scheduler's statistics and tracepoints.
    if (!std::exchange(parts.waits, false)) throw;
    return std::make_unique<LoadedPrograms>(parts);
  }
}

}  // namespace opsample
