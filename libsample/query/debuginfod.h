#pragma once

#include <memory>
#include <string>

namespace opsample {

// Downloads from debuginfod servers, with progress. Its library is loaded only here: it brings in
// libcurl, which would double the time of a report that has no use for it.
class Debuginfod {
 public:
  // Without `urls`, the servers are those of $DEBUGINFOD_URLS. Call it before starting threads.
  explicit Debuginfod(const std::string& urls);
  ~Debuginfod();

  // Each returns the path of the file in the client's cache, or throws. Threads may share them.
  std::string debug_file(const std::string& build_id, const std::string& name) const;
  std::string source_file(const std::string& build_id, const std::string& path) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace opsample
