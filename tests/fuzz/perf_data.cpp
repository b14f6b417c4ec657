// The file that `perf record` writes.

#include "daemon/sources/import/perf_survey.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const Fd bytes = file_holding(input.ConsumeRemainingBytesAsString());
  const PerfFile file(bytes.proc_path());
  const PerfSurvey survey(file, "the input");
  require(survey.first_sample() <= survey.last_sample() && !survey.description().events.empty());
}

}  // namespace opsample
