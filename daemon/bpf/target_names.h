#pragma once

#include "daemon/sources/records.h"
#include "libsample/base/byte_reader.h"

namespace opsample {

// Takes a bpf::TargetMessage and what follows it.
TargetNamed decode_target(ByteReader message);
TargetKind kind_of_target(TargetKey key);

}  // namespace opsample
