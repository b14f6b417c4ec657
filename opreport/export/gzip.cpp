#include "opreport/export/gzip.h"

#include <libdeflate.h>

#include <memory>

namespace opsample {

std::string gzip(std::string_view bytes, int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&::libdeflate_free_compressor)> packer(
      ::libdeflate_alloc_compressor(level), &::libdeflate_free_compressor);
  if (!packer) throw std::bad_alloc();
  std::string packed(::libdeflate_gzip_compress_bound(packer.get(), bytes.size()), '\0');
  packed.resize(::libdeflate_gzip_compress(packer.get(), bytes.data(), bytes.size(), packed.data(),
                                           packed.size()));
  return packed;
}

}  // namespace opsample
