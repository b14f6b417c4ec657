#pragma once

#include <set>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// Listens to the kernel's announcements of CPUs and modules, for which perf events have no records.
class SystemChanges {
 public:
  struct News {
    std::set<Cpu> cpus_online;
    bool modules_changed = false;
  };

  SystemChanges();

  // Negative where the announcements can't be had.
  int fd() const { return socket_.get(); }
  News take() const;

 private:
  Fd socket_;
};

}  // namespace opsample
