#pragma once

// PMUs differ in what they accept, and the only way to find out is to ask. These functions open
// events on trial, and note in each event's codes the form that was accepted. The events can then
// be opened in that form on every CPU and thread, with no further retries.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libsample/events/attributes.h"
#include "libsample/events/event_opener.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/refusals.h"

namespace opsample {

// How the events are going to be opened.
struct Trial {
  EventUse use = EventUse::kSampling;
  std::optional<Tid> thread{};  // none: whole CPUs
  std::vector<Cpu> cpus{};
  bool with_stacks = false;
  const EventOpener* opener = &running_kernel();
};

// Tries one group, or one event, on each kind of core among the CPUs. Where precision is refused,
// the whole group steps down together.
std::optional<Refusal> negotiate(std::span<Event> group, const Trial& trial);

// The same, but a thread's events lose their `kernel` if only user space is permitted.
std::optional<Refusal> negotiate_what_is_permitted(std::span<Event> group, const Trial& trial);

// 0 if the kernel accepts the event in some form, else the errno that it refuses with.
int probe(Event event, const Trial& trial);

// Splits events into their groups. An event that is in none stands alone.
std::vector<std::span<Event>> groups_of(std::span<Event> events);

// One CPU of each kind of core that has some of the events.
std::vector<Cpu> one_cpu_of_each_kind(std::span<const Event> events, std::span<const Cpu> cpus);

// Negotiates the events to sample, and picks the default one if there are none. Returns notices
// of all that differs from what was asked for; throws if an event is refused.
std::vector<std::string> fit_sampled_events(std::vector<Event>& events, EventParser& parser,
                                            const Trial& trial, const Restrictions& restrictions);

KernelFeatures probe_features(Cpu cpu);

}  // namespace opsample
