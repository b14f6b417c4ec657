#include "opreport/html/page_operations.h"

#include <algorithm>
#include <array>

#include "libsample/base/text.h"
#include "libsample/profile/operations.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

// An idle server's longest calls wait for work, and must not hide those that wait for a file.
enum class CallKind { kOnFile, kOnSocket, kOther };
constexpr std::array kCallKinds{"Files", "Sockets and pipes", "Other calls"};

CallKind kind_of_call(const Operation& call) {
  if (call.target == nullptr) return CallKind::kOther;
  if (call.target->kind != TargetKind::kFile) return CallKind::kOnSocket;
  return call.target->name.starts_with('[') && call.target->name != "[other files]"
             ? CallKind::kOther  // an eventfd, a timerfd or the like
             : CallKind::kOnFile;
}

std::vector<Fields> series_fields(const Profile& profile, const Axis& axis) {
  std::map<std::pair<bool, std::string>, std::map<std::size_t, OperationSummary>> series;
  for (const Entry& entry : profile.entries) {
    const Operation& operation = *entry.operation;
    const bool is_disk = !operation.device.empty();
    if (!is_disk && kind_of_call(operation) == CallKind::kOther) continue;
    const std::string title = is_disk ? "Disk " + printable(operation.device)
                                      : kCallKinds.at(raw(kind_of_call(operation)));
    series[{is_disk, title}][axis.column_of(profile.slices[entry.slice])].add(entry);
  }
  std::vector<Fields> list;
  for (const auto& [name, buckets] : series) {
    std::vector<Fields> points;
    for (const auto& [bucket, summary] : buckets) {
      Fields& point = points.emplace_back();
      point.add("bucket", std::uint64_t{bucket});
      point.add("calls", summary.sums().calls);
      point.add("bytes", summary.sums().bytes);
      point.add("p50", summary.percentile(50).count());
      point.add("p99", summary.percentile(99).count());
      point.add("max", summary.sums().longest.count());
    }
    list.emplace_back().add("title", name.second);
    list.back().add("points", std::move(points));
  }
  return list;
}

// The slowest of each kind, and a few in each bucket, so that any range of time has some.
std::vector<const Entry*> slowest_calls(const Profile& profile, const Axis& axis) {
  constexpr std::size_t kMostOfAKind = 50;
  constexpr std::size_t kMostInABucket = 2;
  std::vector<const Entry*> calls;
  for (const Entry& entry : profile.entries) {
    if (entry.operation->device.empty()) calls.push_back(&entry);
  }
  std::ranges::stable_sort(calls, std::greater{},
                           [](const Entry* call) { return call->operation->longest; });
  std::map<CallKind, std::size_t> of_kind;
  std::map<std::pair<CallKind, std::size_t>, std::size_t> in_bucket;
  std::vector<const Entry*> kept;
  for (const Entry* call : calls) {
    const CallKind kind = kind_of_call(*call->operation);
    const std::size_t rank = in_bucket[{kind, axis.column_of(profile.slices[call->slice])}]++;
    if (of_kind[kind]++ < kMostOfAKind || rank < kMostInABucket) kept.push_back(call);
  }
  return kept;
}

// The operations are a profile of their own, so their functions are found in the page's by name.
class StackWriter {
 public:
  explicit StackWriter(const PageCalls& calls) : calls_(calls) {
    for (PageIndex index = 0; index < calls.functions().size(); ++index) {
      if (const Function& function = *calls.functions()[index]; function.image != nullptr)
        functions_.try_emplace(identity_of(function), index);
    }
  }

  // The innermost first.
  std::vector<Fields> frames_of(const Entry& call) const {
    constexpr std::size_t kMostFrames = 64;
    std::vector<Fields> frames;
    const auto add = [&](const Site& site) {
      const auto known = functions_.find(identity_of(site.function()));
      if (known == functions_.end()) return;
      Fields& frame = frames.emplace_back();
      frame.add("function", std::uint64_t{known->second});
      frame.add("line",
                std::uint64_t{calls_.find_line(own_frame_of(site.frames).position, *site.image)});
      frame.add("is_library", is_waiting_machinery(site.function()));
    };
    if (call.callers == nullptr) return frames;
    add(*call.site);
    for (const Caller* caller = call.callers; caller != nullptr && frames.size() < kMostFrames;
         caller = caller->parent) {
      if (caller->site != nullptr) add(*caller->site);
    }
    return frames;
  }

 private:
  using Identity = std::tuple<std::string_view, std::string_view, std::string_view,
                              std::optional<ElfAddress>, std::uint32_t>;

  static Identity identity_of(const Function& function) {
    return {function.image->row.path, function.image->row.identity.content_hash, function.name,
            function.address, function.declared.line};
  }

  const PageCalls& calls_;
  std::map<Identity, PageIndex> functions_;
};

std::vector<Fields> slow_call_fields(const Profile& profile, const PageCalls& calls,
                                     const PageCosts& costs) {
  const StackWriter stacks(calls);
  std::vector<Fields> list;
  for (const Entry* call : slowest_calls(profile, costs.axis)) {
    const Operation& operation = *call->operation;
    Fields& fields = list.emplace_back();
    fields.add("kind", std::string(kCallKinds.at(raw(kind_of_call(operation)))));
    fields.add("name", printable(operation.name));
    fields.add("target", printable(operation.target != nullptr ? operation.target->name : ""));
    fields.add("outcome", printable(operation.outcome));
    fields.add("ns", operation.longest.count());
    fields.add("bucket", std::uint64_t{costs.axis.column_of(profile.slices[call->slice])});
    fields.add("thread", printable(call->task->thread_name));
    fields.add("tid", std::int64_t{raw(call->task->tid)});
    fields.add("frames", stacks.frames_of(*call));
  }
  return list;
}

}  // namespace

void describe_operations(Fields& about, const PageSubject& subject, const PageCalls& calls,
                         const PageCosts& costs) {
  const Profile none;
  const Profile& profile = subject.operations ? *subject.operations : none;
  about.add("io_series", series_fields(profile, costs.axis));
  about.add("slow_calls", slow_call_fields(profile, calls, costs));
}

}  // namespace opsample
