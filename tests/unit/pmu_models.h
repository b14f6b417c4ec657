#pragma once

// Models of machines that the tests can't run on. Each has its PMUs' folders in sysfs, and answers
// perf_event_open as their drivers do. pmu_models.cpp names the source of each refusal.

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "libsample/events/event_opener.h"
#include "tests/unit/support.h"

namespace opsample {

struct ModelPmu;

// An event as the model's kernel has it.
struct ModelEvent {
  perf_event_attr attr;
  std::optional<Tid> thread;
  Cpu cpu;
  int leader = kNoGroup;
  const ModelPmu* pmu = nullptr;  // none for a software event
};

struct ModelPmu {
  // The driver's event_init: 0, or an errno. It is given the earlier members of the group.
  using Driver = std::function<int(ModelEvent&, std::span<const ModelEvent>)>;

  std::string name;
  std::uint32_t type;
  std::vector<Cpu> cpus;  // empty if it is the same on all
  Driver driver;
  std::map<std::string, std::string> events{};
  bool takes_extended_type = false;
  bool takes_exclusions = true;
  bool follows_threads = true;
  std::string event_bits = "config:0-7";
};

enum class Linux { k6_1, k6_12 };

class MachineModel : public EventOpener {
 public:
  // A counted thread has run equally long on every CPU, and caused this many events on each.
  static constexpr std::uint64_t kCountOnEachCpu = 1000;

  static std::vector<ModelPmu> skylake();
  static std::vector<ModelPmu> skylake_with_hyper_threading();
  static std::vector<ModelPmu> ice_lake();
  static std::vector<ModelPmu> gracemont();
  static std::vector<ModelPmu> neoverse();
  static std::vector<ModelPmu> alder_lake();
  static std::vector<ModelPmu> zen(Linux release);
  static std::vector<ModelPmu> big_little(Linux release);
  static std::vector<ModelPmu> apple_m1(Linux release);

  explicit MachineModel(std::vector<ModelPmu> pmus);

  Fd open(const perf_event_attr& attr, std::optional<Tid> thread, Cpu cpu,
          int group) const override;

  std::string pmu_folder() const { return sysfs_ / "pmus"; }
  const ModelEvent& event_of(const Fd& opened) const { return opened_.at(opened.get()); }

  const std::vector<Cpu> cpus{Cpu{0}, Cpu{1}, Cpu{2}, Cpu{3}, Cpu{4}, Cpu{5}};
  // What each CPU counts of the events with these codes, in place of kCountOnEachCpu.
  std::map<std::uint64_t, std::uint64_t> counts;
  Nanoseconds time_on_each_cpu{1};
  bool is_root = true;  // otherwise kernel.perf_event_paranoid is 2

 private:
  int find_pmu(ModelEvent& event, std::span<const ModelEvent> group) const;
  int check(ModelEvent& event, std::span<const ModelEvent> group) const;
  std::uint64_t cpus_counted(const ModelEvent& event, std::span<const ModelEvent> group) const;

  std::vector<ModelPmu> pmus_;
  TestFolder sysfs_;
  mutable std::map<int, ModelEvent> opened_;
  mutable std::map<int, std::vector<ModelEvent>> groups_;  // by their leaders' descriptors
};

}  // namespace opsample
