#include "libsample/events/pmu.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

std::uint64_t* field_named(EventCode& code, std::string_view name) {
  if (name == "config") return &code.config;
  if (name == "config1") return &code.config1;
  return name == "config2" ? &code.config2 : nullptr;
}

// A format such as "config:0-7,32-35" takes the value's bits from the lowest. False if they don't
// fit.
bool deposit(EventCode& code, std::string_view format, std::uint64_t value) {
  const std::size_t colon = format.find(':');
  std::uint64_t* field = field_named(code, format.substr(0, colon));
  if (field == nullptr) return false;
  for (const std::string_view range : split(format.substr(colon + 1), ',')) {
    const auto ends = split(range, '-');
    const unsigned last = std::min(parse_integer<unsigned>(ends.back()).value_or(0), 63U);
    for (unsigned bit = parse_integer<unsigned>(ends.front()).value_or(0); bit <= last;
         ++bit, value >>= 1) {
      *field = (*field & ~(std::uint64_t{1} << bit)) | (value & 1) << bit;
    }
  }
  return value == 0;
}

void apply_terms(const Pmu& pmu, std::string_view terms, EventCode& code, bool may_name_events) {
  for (const std::string& term : split_list(lower_case(terms))) {
    const std::size_t equals = term.find('=');
    const std::string key(trim(std::string_view(term).substr(0, equals)));
    if (const std::string named =
            may_name_events && equals == std::string::npos ? pmu.terms_of(key) : "";
        !named.empty()) {
      apply_terms(pmu, named, code, false);
      continue;
    }
    const auto value = equals == std::string::npos
                           ? 1
                           : parse_unsigned(trim(std::string_view(term).substr(equals + 1)));
    const std::string format = field_named(code, key) != nullptr
                                   ? key + ":0-63"
                                   : read_kernel_file(pmu.folder + "/format/" + key);
    if (format.empty()) {
      std::vector<std::string> known = list_directory(pmu.folder + "/format");
      std::ranges::sort(known);
      throw UsageError(
          "{} has no term or event '{}'; its terms are {}, and `ophelp {}/` lists its events",
          pmu.name, key, join(known, ", "), pmu.name);
    }
    if (!value || !deposit(code, trim(format), *value)) {
      throw UsageError("{}'s '{}' needs a number that fits in {}", pmu.name, term, trim(format));
    }
  }
}

}  // namespace

std::vector<std::string> Pmu::event_names() const {
  std::vector<std::string> names = list_directory(folder + "/events");
  std::erase_if(names, [](const std::string& file) {
    return file.find('.') != std::string::npos;
  });  // .unit, .scale
  std::ranges::sort(names);
  return names;
}

std::string Pmu::terms_of(std::string_view lower_case_name) const {
  for (const std::string& event : event_names()) {
    if (lower_case(event) == lower_case_name)
      return std::string(trim(read_kernel_file(folder + "/events/" + event)));
  }
  return {};
}

EventCode Pmu::encode(std::string_view terms) const {
  EventCode code{.type = type, .cpus = cpus};
  apply_terms(*this, terms, code, true);
  return code;
}

std::vector<Pmu> list_pmus(const std::string& folder) {
  std::vector<Pmu> pmus;
  for (const std::string& name : list_directory(folder)) {
    Pmu pmu{name, fmt::format("{}/{}", folder, name)};
    const auto type = parse_integer<std::uint32_t>(trim(read_kernel_file(pmu.folder + "/type")));
    if (!type) continue;
    pmu.type = *type;
    // A kind of core lists its CPUs; a PMU that cores share names the CPUs that speak for it.
    const std::string cores = read_kernel_file(pmu.folder + "/cpus");
    pmu.is_core = name == "cpu" || !cores.empty();
    pmu.cpus =
        parse_cpu_list(pmu.is_core ? cores : read_kernel_file(pmu.folder + "/cpumask"), pmu.folder);
    pmus.push_back(std::move(pmu));
  }
  std::ranges::sort(
      pmus, {}, [](const Pmu& pmu) { return std::pair(!pmu.is_core, std::string_view(pmu.name)); });
  return pmus;
}

}  // namespace opsample
