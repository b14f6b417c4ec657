#include "libsample/elf/elf_file.cpp"
#include "libsample/elf/frame_ranges.cpp"
#include "libsample/elf/image_identity.cpp"
#include "libsample/elf/unwind_table.cpp"
