#include "opreport/export/data_fields.h"

#include "libsample/profile/waits.h"

namespace opsample {

void add_group_fields(Fields& fields, const RowKey& key, const Grouping& grouping) {
  if (grouping.process || grouping.thread) {
    if (!grouping.by_name) fields.add("pid", std::int64_t{raw(key.pid)});
    fields.add_text("process", key.process, "the process's name was not recorded");
  }
  if (grouping.command) fields.add_text("command", key.command, "the command line was not read");
  if (grouping.thread) {
    if (!grouping.by_name) fields.add("tid", std::int64_t{raw(key.tid)});
    fields.add_text("thread", key.thread, "the thread's name was not recorded");
  }
  if (grouping.cpu)
    fields.add("cpu",
               key.cpu == kUnknownCpu ? std::nullopt : std::optional<std::int64_t>(raw(key.cpu)));
  if (grouping.cause) fields.add_text("cause", state_name(key.state));
  if (grouping.cgroup) fields.add_text("cgroup", key.cgroup, "the cgroup was not recorded");
  if (grouping.application) fields.add_text("application", key.application->row.path);
}

void add_function_fields(Fields& fields, const Function* function) {
  const Function group{.reason = "the row is a group of samples"};
  fields.add_text("image", function != nullptr ? function->image->row.path : "");
  fields.add_function(function != nullptr ? *function : group);
  fields.add("inlined", function != nullptr && function->is_inlined);
}

std::string data_text(const Document& document, Format format) {
  return format == Format::kJson ? to_json(document) : to_csv(document);
}

}  // namespace opsample
