#include "opctl/counters.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/events/open_event.h"

namespace opsample {

Counters::Counters(std::vector<Event>& events, const std::vector<CountedPlace>& places,
                   CountingOptions options)
    : options_(options) {
  opened_.reserve(events.size());
  for (Event& event : events) {
    Opened& opened = opened_.emplace_back(Opened{&event});
    const auto thread = places.front().thread;
    int refusal = open(opened, places);
    if (is_permission_error(refusal) && thread && event.user && event.kernel &&
        !event.happens_in_kernel()) {
      event.kernel = false;
      refusal = open(opened, places);
    }
    if (event.is_clock())
      event.kernel = true;  // a clock counts the kernel's time whatever it is told
    if (refusal == 0) continue;
    opened.counters.clear();
    opened.problem =
        explain_refusal(refusal, event, thread, Restrictions::of_this_process(), "count");
  }
  if (std::ranges::none_of(opened_, [](const Opened& opened) { return opened.problem.empty(); }))
    throw Error("{}", opened_.front().problem);
  // A group's leader last: a member that is enabled after it may never be scheduled.
  for (auto opened = opened_.rbegin(); opened != opened_.rend(); ++opened) {
    for (const Counter& counter : opened->counters) {
      for (const Fd& part : counter.parts) {
        if (!options_.starts_at_exec) ::ioctl(part.get(), PERF_EVENT_IOC_ENABLE, 0);
      }
    }
  }
}

int Counters::open(Opened& opened, const std::vector<CountedPlace>& places) const {
  const Event& event = *opened.event;
  const auto leader = std::ranges::find_if(opened_, [&](const Opened& other) {
    return event.group != 0 && other.event->group == event.group && other.problem.empty();
  });
  const bool has_leader = leader != opened_.end() && &*leader != &opened;
  opened.counters.clear();
  int refusal = ENODEV;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const CountedPlace& place = places[i];
    Counter& counter = opened.counters.emplace_back(Counter{place});
    for (const EventCode& code : event.codes) {
      if (!place.thread && event.code_for(place.cpu) != &code) continue;
      perf_event_attr attr = counting_attributes(event, code);
      attr.inherit = options_.follows_threads ? 1 : 0;
      attr.inherit_thread = options_.follows_threads && !options_.follows_children ? 1 : 0;
      attr.enable_on_exec = options_.starts_at_exec ? 1 : 0;
      const std::size_t part = counter.parts.size();
      const bool joins = has_leader && part < leader->counters[i].parts.size();
      const int group = joins ? leader->counters[i].parts[part].get() : -1;
      Fd fd = open_event(attr, place.thread, place.cpu, group);
      if (!fd && errno == EINVAL &&
          attr.inherit_thread != 0) {  // before Linux 5.13: the first thread alone
        attr.inherit = attr.inherit_thread = 0;
        fd = open_event(attr, place.thread, place.cpu, group);
      }
      if (!fd && errno != ESRCH) return errno;
      refusal = fd || refusal == 0 ? 0 : ESRCH;
      if (fd) counter.parts.push_back(std::move(fd));
    }
  }
  return refusal;
}

Counters::Reading Counters::take(Counter& counter) {
  Reading total;
  for (const Fd& part : counter.parts) {
    Reading reading;
    if (::read(part.get(), &reading, sizeof reading) != sizeof reading) continue;
    // Each kind of core's part is enabled all the time, and runs only while the thread is there.
    total = {total.value + reading.value, std::max(total.enabled, reading.enabled),
             total.running + reading.running};
  }
  const Reading last = std::exchange(counter.last, total);
  return {total.value - last.value, total.enabled - last.enabled, total.running - last.running};
}

std::vector<Count> Counters::take() {
  std::vector<Count> counts;
  for (Opened& opened : opened_) {
    if (!opened.problem.empty()) counts.push_back({opened.event, {}, opened.problem});
    Reading sum;
    for (Counter& counter : opened.counters) {
      const Reading reading = take(counter);
      sum = {sum.value + reading.value, sum.enabled + reading.enabled,
             sum.running + reading.running};
      if (options_.by_place ? counter.parts.empty() : &counter != &opened.counters.back()) continue;
      Count& count = counts.emplace_back(Count{opened.event});
      if (options_.by_place)
        count.place = counter.place.thread ? raw(*counter.place.thread) : raw(counter.place.cpu);
      if (sum.running < sum.enabled)
        count.running_share = static_cast<double>(sum.running) / static_cast<double>(sum.enabled);
      if (count.running_share == 0)
        count.problem = "it never got a counter; count fewer events at once, or for longer";
      if (count.running_share > 0)
        count.value = static_cast<double>(sum.value) / count.running_share;
      sum = {};
    }
  }
  return counts;
}

}  // namespace opsample
