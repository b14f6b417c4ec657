#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// Where the running kernel and its modules lie.
class KernelLayout {
 public:
  // `vmlinux` is the setting: a file, "auto" or "none". Throws for a file of another kernel.
  KernelLayout(const std::string& vmlinux, std::vector<std::string>& notices);

  // Whether kernel addresses can be told apart at all.
  bool is_detailed() const { return !core_->is_opaque; }
  Mapped core() const;
  // The loadings and unloadings since the last call, from the text of /proc/modules.
  std::vector<Mapped> module_changes(std::string_view modules);

 private:
  using Module = std::pair<std::string, std::uint64_t>;  // name and size

  std::shared_ptr<Image> core_;
  std::map<RuntimeAddress, Module> modules_;
};

}  // namespace opsample
