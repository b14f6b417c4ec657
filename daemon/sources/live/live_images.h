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
  // The process has exec'd, or its pid has been reused: its generated code is another's now.
  void saw_new_program(Pid pid);
  void tidy();

 private:
  struct StandIn {
    std::weak_ptr<const Image> image;
    Answer<ImagePtr> answer;
  };

  struct GeneratedCode {
    std::weak_ptr<const Image> image;
    int looks_since_trampolines = 0;
  };

  ImageLookup look_up_anonymous(Range<RuntimeAddress> range, Pid pid, Tid tid);
  ImageLookup look_up_vdso(Range<RuntimeAddress> range, Pid pid, Tid tid);
  ImagePtr anonymous(Pid pid, Tid tid, const std::string& path);

  std::shared_ptr<MappedFiles> files_ = std::make_shared<MappedFiles>();
  std::shared_ptr<VdsoImages> vdsos_ = std::make_shared<VdsoImages>();
  std::map<std::pair<Pid, std::string>, GeneratedCode> anonymous_;
  std::list<StandIn> stand_ins_;
  Answer<bool> tidied_{true};
};

}  // namespace opsample
