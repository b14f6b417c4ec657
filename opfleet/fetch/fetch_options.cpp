#include "opfleet/fetch/fetch_options.h"

#include "libsample/base/error.h"
#include "libsample/query/specifications.h"

namespace opsample {

OptionGroup fetch_options() {
  return {"For fetch, which also takes --label; they select as in opreport",
          {{"output-file", 'o', "FILE", "the new session; the programs go to images/ beside it"},
           {"detail", 0, "LIST",
            "what the session tells apart, beside functions: stacks (the default), scripts, "
            "processes, threads, times, hosts, labels, means, operations; with totals, not even "
            "functions"},
           {"host", 0, "LIST", "only these hosts"},
           {"since", 0, "TIME", "from this time on"},
           {"until", 0, "TIME", "up to this time"},
           {"event", 0, "LIST", "only these events"},
           {"image", 0, "LIST", "only these programs, if each is the program of some process"},
           {"process", 0, "LIST", "only the processes of these names"},
           {"thread", 0, "LIST", "only the threads of these names"},
           {"exclude-thread", 0, "LIST", "all but the threads of these names"},
           {"pid", 0, "LIST", "only the processes with these ids"},
           {"tid", 0, "LIST", "only the threads with these ids"},
           {"cgroup", 0, "LIST", "only these cgroups and those below them"},
           {"idle", 0, "", "idle time too"}}};
}

FetchRequest read_fetch_request(const Arguments& arguments) {
  FetchRequest request;
  request.file = arguments.value("output-file").value_or("");
  if (request.file.empty()) throw UsageError("fetch writes a session; give -o FOLDER/current.db");
  SessionChoice unused;
  read_specifications(arguments, {}, request.selection, unused);
  request.selection.idle = arguments.has("idle");
  KeptParts& kept = request.kept;
  kept.stacks = !arguments.has("detail");
  bool functions = false;
  for (const std::string& word : arguments.list("detail")) {
    *choose<bool*>(word, "--detail",
                   {{"functions", &functions},
                    {"totals", &kept.totals},
                    {"stacks", &kept.stacks},
                    {"scripts", &kept.scripts},
                    {"processes", &kept.processes},
                    {"threads", &kept.threads},
                    {"times", &kept.times},
                    {"hosts", &kept.hosts},
                    {"labels", &kept.labels},
                    {"means", &kept.means},
                    {"operations", &kept.operations}}) = true;
  }
  return request;
}

}  // namespace opsample
