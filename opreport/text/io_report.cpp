// Each disk's requests, and the processes and files behind them.

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/operation_rows.h"

namespace opsample {
namespace {

struct Device {
  OperationSummary all;
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
};
using Devices = std::map<std::string_view, Device>;

Devices sum_devices(const Profile& profile) {
  Devices devices;
  for (const Entry& entry : profile.entries) {
    const Operation& request = *entry.operation;
    Device& device = devices[request.device];
    device.all.add(entry);
    if (request.name == "read") device.read_bytes += request.bytes;
    if (is_write(request)) device.written_bytes += request.bytes;
  }
  return devices;
}

// The mean number of requests under way, as iostat's aqu-sz.
double queue_depth(const Device& device, const Profile& profile) {
  return in_seconds(device.all.sums().total) / in_seconds(profile.time.length());
}

std::string histogram_text(const OperationSummary& summary, const Layout& layout) {
  constexpr std::uint64_t kLongestBar = 40;
  std::map<Nanoseconds, std::uint64_t> requests = summary.histogram();
  if (requests.empty()) return {};
  std::uint64_t most = 0;
  for (const auto& [least, count] : requests) most = std::max(most, count);
  std::vector<std::vector<std::string>> rows;
  for (Nanoseconds least = requests.begin()->first; least <= requests.rbegin()->first; least *= 2) {
    std::string bar;
    for (std::uint64_t filled = 0; filled * most < requests[least] * kLongestBar; ++filled)
      bar += layout.presentation.is_terminal ? "█" : "#";
    rows.push_back({time_cell(least), time_cell(2 * least), std::to_string(requests[least]), bar});
  }
  return table_text(
      {{"from"}, {"to"}, {"requests"}, {"", TableColumn::Kind::kBar, TableColumn::Need::kSome}},
      rows, layout);
}

std::string devices_text(const Devices& devices, const Profile& profile, const Layout& layout) {
  const Presentation& presentation = layout.presentation;
  const auto size = [](std::uint64_t bytes) {
    return format_amount(static_cast<double>(bytes), Unit::kBytes);
  };
  std::vector<std::vector<std::string>> rows;
  std::string histograms;
  for (const auto& [name, device] : devices) {
    const OperationSummary& all = device.all;
    rows.push_back({printable(name), std::to_string(all.sums().calls), size(device.read_bytes),
                    size(device.written_bytes), fmt::format("{:.2f}", queue_depth(device, profile)),
                    time_cell(all.percentile(50)), time_cell(all.percentile(99)),
                    time_cell(all.sums().longest)});
    histograms += "\n" + presentation.line("Latency of " + printable(name) + ":", Ink::kBold) +
                  histogram_text(all, layout);
  }
  using enum TableColumn::Kind;
  using enum TableColumn::Need;
  return table_text({{"device", kName, kAlways, 8},
                     {"requests"},
                     {"read"},
                     {"written"},
                     {"queue depth", kFigure, kMuch},
                     {"p50", kFigure, kSome},
                     {"p99", kFigure, kSome},
                     {"max", kFigure, kSome}},
                    rows, layout) +
         histograms + "\n" + presentation.line("Who asked:", Ink::kBold);
}

std::vector<Fields> device_fields(const Devices& devices, const Profile& profile) {
  std::vector<Fields> list;
  for (const auto& [name, device] : devices) {
    Fields& fields = list.emplace_back();
    fields.add_text("device", name);
    add_summary_fields(fields, device.all, "requests");
    fields.add("read_bytes", device.read_bytes);
    fields.add("written_bytes", device.written_bytes);
    fields.add("queue_depth", queue_depth(device, profile));
    std::vector<Fields> histogram;
    for (const auto& [least, requests] : device.all.histogram()) {
      histogram.emplace_back().add("from_ns", least.count());
      histogram.back().add("to_ns", 2 * least.count());
      histogram.back().add("requests", requests);
    }
    fields.add("histogram", std::move(histogram));
  }
  return list;
}

}  // namespace

Rendered io_report(const Profile& profile, const Layout& layout, double threshold) {
  const OperationRows rows = operation_rows(profile, layout, threshold);
  const Devices devices = sum_devices(profile);
  if (layout.format == Format::kText) {
    return {(layout.header ? devices_text(devices, profile, layout) : "") +
                operations_text(profile, rows, layout, "requests"),
            rows.shown};
  }
  Document document{profile, rows.shown};
  document.more.add("devices", device_fields(devices, profile));
  add_operation_rows(document, rows, layout.grouping, "requests");
  return {data_text(document, layout.format), rows.shown};
}

}  // namespace opsample
