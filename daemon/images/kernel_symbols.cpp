#include "daemon/images/kernel_symbols.h"

#include <algorithm>
#include <array>

#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/elf/symbol_names.h"

namespace opsample {
namespace {

constexpr std::size_t kLongestLine = 1024;  // KSYM_NAME_LEN is 512
constexpr std::size_t kMostModules = 1 << 14;

struct Line {
  RuntimeAddress address;
  char type;
  std::string_view name;
  std::string_view module;
};

// "ffffffffc0a01000 t wp512_update\t[wp512]". Without privilege every address is 0.
std::optional<Line> parse_line(std::string_view line) {
  std::uint64_t address = 0;
  line = {std::from_chars(line.begin(), line.end(), address, 16).ptr, line.end()};
  if (address == 0 || line.size() < 4 || line[0] != ' ' || line[2] != ' ') return std::nullopt;
  const std::string_view name = line.substr(3, line.find('\t', 3) - 3);
  const std::string_view module = line.substr(3 + name.size());
  if (name.empty()) return std::nullopt;
  return Line{RuntimeAddress{address}, line[1], name,
              module.size() > 3 ? module.substr(2, module.size() - 3) : ""};
}

bool is_idle_function(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"acpi_idle",           "acpi_safe_halt", "arch_cpu_idle",     "arch_local_irq_enable",
       "cpu_do_idle",         "cpu_idle",       "cpu_startup_entry", "cpuidle_",
       "default_idle",        "do_idle",        "intel_idle",        "mwait_idle",
       "native_safe_halt",    "poll_idle",      "pseries_lpar_idle", "psw_idle",
       "pv_native_safe_halt", "snooze_loop",    "tick_nohz_idle_",   "xen_hypercall_sched_op"});
  // Nearly every name is ruled out by its first letter, without a call to memcmp.
  return !name.empty() && std::ranges::any_of(kPrefixes, [&](auto prefix) {
    return name.front() == prefix.front() && name.starts_with(prefix);
  });
}

}  // namespace

KernelSymbols KernelSymbols::load(const std::string& path) {
  KernelSymbols symbols;
  if (const Fd file = open_regular(path)) {
    for_each_line(file, kLongestLine, [&](std::string_view line) { symbols.add_line(line); });
  }
  symbols.choose_among_aliases();
  return symbols;
}

std::optional<RuntimeAddress> KernelSymbols::peek(std::string_view name, const std::string& path) {
  const Fd file = open_regular(path);
  // Some kernels list a few hundred per-CPU variables first.
  for (const std::size_t size : {4 << 10, 128 << 10}) {
    std::string start(size, '\0');
    start.resize(read_at(file, 0, start));
    start.resize(start.rfind('\n') + 1);
    for (const std::string_view text : split(start, '\n')) {
      if (const auto line = parse_line(text); line && line->name == name) return line->address;
    }
  }
  return std::nullopt;
}

void KernelSymbols::add_line(std::string_view line) {
  const auto symbol = parse_line(line);
  // Arm's "$x" and "$d" mark kinds of content, not functions.
  if (!symbol || symbol->name.starts_with('$')) return;
  if (symbol->name == "_stext") text_.start = symbol->address;
  if (symbol->name == "_etext") text_.end = symbol->address;
  if (symbol->name == "__cpuidle_text_start") idle_text_.start = symbol->address;
  if (symbol->name == "__cpuidle_text_end") idle_text_.end = symbol->address;
  if (!symbol->module.empty() && symbol->module != modules_.back()) {
    if (modules_.size() == kMostModules) return;
    modules_.emplace_back(symbol->module);
  }
  // Data is kept, without its name, since it ends the function before it.
  const bool is_code = std::string_view("tTwW").find(symbol->type) != std::string_view::npos;
  const std::string_view name = is_code ? symbol->name : "";
  entries_.push_back({symbol->address, static_cast<std::uint32_t>(names_.size()),
                      static_cast<std::uint16_t>(name.size()),
                      static_cast<std::uint16_t>(symbol->module.empty() ? 0 : modules_.size() - 1),
                      is_code, symbol->type == 't'});
  names_ += name;
}

void KernelSymbols::choose_among_aliases() {
  const auto rank = [&](const Entry& entry) {
    const std::string_view name = name_of(entry);
    const bool is_marker = name.ends_with("text_start") || name.ends_with("text_end") ||
                           name == "_stext" || name == "_text";
    return std::tuple(!entry.is_code, is_marker, alias_rank(name, entry.is_local));
  };
  // The kernel's own symbols come in order, and only the modules' need sorting.
  const auto unsorted = std::ranges::is_sorted_until(entries_, {}, &Entry::address);
  std::ranges::stable_sort(unsorted, entries_.end(), {}, &Entry::address);
  std::ranges::inplace_merge(entries_, unsorted, {}, &Entry::address);
  std::size_t kept = 0;
  for (const Entry& entry : entries_) {
    if (kept == 0 || entries_[kept - 1].address != entry.address) {
      entries_[kept++] = entry;
    } else if (rank(entry) < rank(entries_[kept - 1])) {
      entries_[kept - 1] = entry;
    }
  }
  entries_.resize(kept);
}

std::string_view KernelSymbols::name_of(const Entry& entry) const {
  return std::string_view(names_).substr(entry.name_start, entry.name_size);
}

std::optional<KernelSymbols::Function> KernelSymbols::find(RuntimeAddress address) const {
  const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (next == entries_.begin()) return std::nullopt;
  const Entry& entry = *(next - 1);
  if (!entry.is_code || (entry.module == 0 && !text_.contains(address))) return std::nullopt;
  // kallsyms has no sizes: a function ends at the next symbol, and a module's last with its page.
  constexpr std::uint64_t kPage = 4096;
  const bool has_successor = next != entries_.end() && next->module == entry.module;
  RuntimeAddress end{(raw(entry.address) / kPage + 1) * kPage};
  if (next != entries_.end()) end = has_successor ? next->address : std::min(end, next->address);
  if (address >= end) return std::nullopt;
  return Function{{entry.address, end}, name_of(entry), modules_[entry.module]};
}

std::vector<KernelSymbols::Function> KernelSymbols::functions_where(
    const std::function<bool(std::string_view name)>& is_wanted) const {
  std::vector<Function> functions;
  for (const Entry& entry : entries_) {
    if (!entry.is_code || !is_wanted(name_of(entry))) continue;
    if (const auto function = find(entry.address)) functions.push_back(*function);
  }
  return functions;
}

std::vector<Range<RuntimeAddress>> KernelSymbols::idle_code() const {
  std::vector<Range<RuntimeAddress>> ranges;
  for (const Entry& entry : entries_) {
    if (!idle_text_.contains(entry.address) && !is_idle_function(name_of(entry))) continue;
    if (const auto function = find(entry.address)) ranges.push_back(function->range);
  }
  return ranges;
}

}  // namespace opsample
