#include "opreport/export/data_fields.h"

#include "libsample/profile/waits.h"

namespace opsample {

namespace {

// Ids below -1 are not tasks, but other sources of disk requests, such as [writeback].
std::optional<std::int64_t> id_of_task(int id) {
  return id < -1 ? std::nullopt : std::optional<std::int64_t>(id);
}

}  // namespace

void add_group_fields(Fields& fields, const RowKey& key, const Grouping& grouping) {
  if (grouping.host) fields.add_text("host", key.host, "the host's name was not recorded");
  if (grouping.label) fields.add_text("label", key.label, "the host has no such label");
  if (grouping.process || grouping.thread) {
    if (!grouping.by_name) fields.add("pid", id_of_task(raw(key.pid)));
    fields.add_text("process", key.process, "the process's name was not recorded");
  }
  if (grouping.command) fields.add_text("command", key.command, "the command line was not read");
  if (grouping.thread) {
    if (!grouping.by_name) fields.add("tid", id_of_task(raw(key.tid)));
    fields.add_text("thread", key.thread, "the thread's name was not recorded");
  }
  if (grouping.cpu)
    fields.add("cpu",
               key.cpu == kUnknownCpu ? std::nullopt : std::optional<std::int64_t>(raw(key.cpu)));
  if (grouping.cause) fields.add_text("cause", state_name(key.state));
  if (grouping.cgroup) fields.add_text("cgroup", key.cgroup, "the cgroup was not recorded");
  if (grouping.application) fields.add_text("application", key.application->row.path);
  if (grouping.device) fields.add_text("device", key.operation.device());
  if (grouping.operation)
    fields.add_text(grouping.is_of_disks ? "operation" : "syscall", key.operation.name());
  if (grouping.target) {
    const TargetRow* target = key.operation.of->target;
    fields.add_text("target", key.operation.target(), "there is no target, or it is not known");
    fields.add_text("target_kind", target != nullptr ? to_text(target->kind) : "");
  }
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
