#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/images/kernel_symbols.h"
#include "daemon/sources/import/build_finder.h"
#include "daemon/sources/import/perf_survey.h"
#include "daemon/sources/record_sink.h"
#include "daemon/sources/vdso.h"

namespace opsample {

// Gives a perf.data's mappings their images. Its processes are long gone, so a file is found by
// its path or name, and believed by its build ID.
class ImportedImages : public ImageFiles {
 public:
  ImportedImages(const PerfSurvey& survey, bool names_kernel,
                 const std::vector<std::string>& image_folders, Openers& openers);

  // The recorded kernel's; empty if they can't be had.
  const KernelSymbols& kernel_symbols() const { return kernel_symbols_; }
  TrackingRules tracking_rules() const;
  // As the recording has them; only if it has a precise event, whose stacks are checked by them.
  std::vector<Range<RuntimeAddress>> kernel_functions() const;

  void identify(Mapped& mapped, MonotonicTime time);
  ImagePtr generated_code_of(Pid pid, MonotonicTime time);
  Open opener_of(const Mapping& mapping, Tid mapped_by) override;
  // Whether stacks may need its file, and another folder could supply that.
  static bool was_missed(const Image& image);

 private:
  Range<RuntimeAddress> as_recorded(Range<RuntimeAddress> range) const;
  void identify_kernel(bool names_kernel);
  void identify_in_kernel(Mapped& mapped) const;
  ImagePtr vdso_image(const Mapped& mapped);
  std::shared_ptr<Image> file_image(const MappedFile& file);
  void use_file(Image& image, const std::string& path, const Fd& contents);

  const PerfSurvey& survey_;
  BuildFinder builds_;
  std::shared_ptr<Image> kernel_;
  RuntimeAddress recorded_anchor_{};
  KernelSymbols kernel_symbols_;
  bool is_running_kernel_ = false;  // in this very boot, so that modules are where they were
  VdsoImages vdsos_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t, std::string>,
           ImagePtr>
      files_;
  std::map<const Image*, std::string> paths_;
  // By process, and the exec that ends its program.
  std::map<std::pair<Pid, std::optional<MonotonicTime>>, std::shared_ptr<Image>> anonymous_;
};

}  // namespace opsample
