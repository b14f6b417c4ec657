#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/images/image_files.h"
#include "daemon/sources/live/mapped_files.h"
#include "daemon/sources/record_sink.h"
#include "daemon/sources/vdso.h"

namespace opsample {

// An image that is being looked for.
struct ImageLookup {
  Answer<ImagePtr> answer;
  std::string path{};
  ImagePtr if_no_program{};  // the generated code that the mapping is, unless it is an ELF file
  std::optional<Answer<Trampolines>> trampolines{};  // if the mapping may hold them

  bool is_settled() const {
    return answer.is_settled() && (!trampolines || trampolines->is_settled());
  }
};

// Gives each mapping of a running process its image, while the process is there to ask. This is
// the draining thread's side of that; MappedFiles is the openers'.
class LiveImages : public ImageFiles {
 public:
  using ImageFiles::ImageFiles;

  // Without a time, the mapping is one that exists now.
  ImageLookup look_up(const Mapping& mapping, const MappedFile& file, Pid pid, Tid tid,
                      std::optional<WallTime> mapped);
  // Sets the mapping's image, once the lookup is settled. If it is late, that is a stand-in which
  // says so.
  void apply(const ImageLookup& lookup, Mapping& mapping);
  // Tells which stand-ins can now be replaced.
  void report_late_answers(RecordSink& sink);

  Open opener_of(const Mapping& mapping, Tid mapped_by) override;

  const std::shared_ptr<MappedFiles>& files() const { return files_; }
  // After an exec, or a fork that reuses a pid, the generated code known for that pid is forgotten.
  // saw_fork() returns an image for the code that the child inherits, or null if there is none.
  void saw_exec(Pid pid, WallTime time);
  ImagePtr saw_fork(Pid parent, Pid child, WallTime time);
  void tidy();

 private:
  struct StandIn {
    std::weak_ptr<const Image> image;
    Answer<ImagePtr> answer;
  };

  struct GeneratedCode {
    std::weak_ptr<const Image> image;
    WallTime first_mapped{};
    std::shared_ptr<std::atomic<WallTime>> program_ended{};
    int looks_since_trampolines = 0;
  };
  using Generated = std::map<std::pair<Pid, std::string>, GeneratedCode>;  // by process and memfd

  ImageLookup look_up_anonymous(Range<RuntimeAddress> range, Pid pid, Tid tid, WallTime time);
  ImageLookup look_up_vdso(Range<RuntimeAddress> range, Pid pid, Tid tid);
  ImagePtr anonymous(Pid pid, Tid tid, const std::string& path, WallTime time);
  std::pair<Generated::iterator, Generated::iterator> generated_code_of(Pid pid);

  std::shared_ptr<MappedFiles> files_ = std::make_shared<MappedFiles>();
  std::shared_ptr<VdsoImages> vdsos_ = std::make_shared<VdsoImages>();
  Generated anonymous_;
  std::list<StandIn> stand_ins_;
  Answer<bool> tidied_{true};
};

}  // namespace opsample
