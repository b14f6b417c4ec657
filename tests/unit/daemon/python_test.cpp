#include "daemon/runtimes/python_code.h"
#include "daemon/runtimes/python_frames.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::string_literals;
using PythonLines = std::vector<std::pair<std::uint64_t, std::uint32_t>>;

PythonLines lines_of(int version, std::string table, bool is_whole = true) {
  PythonLines lines;
  const DescribedCode code = decode_python_code({version, 10, {}, {}, std::move(table), is_whole});
  for (const CodeLineRow& row : code.lines) lines.emplace_back(raw(row.offset), row.line);
  return lines;
}

TEST(PythonCode, TableOf39StepsBackAndGoesOnToTheEndUnlessItWasCut) {
  const std::string table = "\x00\x01\x04\x7f\x00\x01\x06\xfe"s;
  EXPECT_EQ(lines_of(9, table), (PythonLines{{0, 11}, {4, 139}, {10, 137}}));
  EXPECT_EQ(lines_of(9, table, false), (PythonLines{{0, 11}, {4, 139}, {10, 0}}));
}

TEST(PythonCode, TableOf310HasCodeWithoutALine) {
  EXPECT_EQ(lines_of(10, "\x04\x01\x02\x80\x06\xff"),
            (PythonLines{{0, 11}, {4, 0}, {6, 10}, {12, 0}}));
}

TEST(PythonCode, TableOf311HasEachFormOfLocation) {
  const std::string table =
      "\xf8"                    // no location, before the first line
      "\x81\x00"                // short
      "\xe0\x01\x02"            // two lines on
      "\xe8\x48\x03"            // a hundred on, without columns
      "\xf8"                    // no location
      "\xf0\x03\x00\x01\x01"s;  // long, and one back
  EXPECT_EQ(lines_of(11, table),
            (PythonLines{{0, 10}, {6, 12}, {8, 112}, {10, 0}, {12, 111}, {14, 0}}));
}

TEST(PythonCode, TextOfEachWidthBecomesUtf8) {
  const auto name_of = [](std::string characters, std::size_t width) {
    return decode_python_code({.name = {std::move(characters), width}}).row.name;
  };
  EXPECT_EQ(name_of("caf\xe9", 1), "café");
  EXPECT_EQ(name_of(bytes_of(u'π', char16_t{0xdcff}), 2), "π\xff");
  EXPECT_EQ(name_of(bytes_of(U'𝑥'), 4), "𝑥");
}

TEST(PythonFrames, CodeThatWasNeverDescribedIsUnknownAndIsAskedForAgain) {
  Openers openers;
  ImageFiles no_files(openers);
  std::vector<__u64> stamps{0, 7};
  PythonFrames python(no_files);
  python.work_with({.python_stamps = stamps});
  python.add({PythonStamp{4}, std::make_unique<PythonCodeSeen::Contents>(
                                  PythonCodeSeen::Contents{11, 1, {"f"}, {"/a.py"}})});
  const std::string frames = bytes_of(bpf::PythonFrame{7, 0, 0}, bpf::PythonFrame{4, 0, 1});
  const Mapping native{{}, {}, make_image(ImageKind::kElf, "/lib")};
  CallChain chain{.callers = {}, .ending = StackEnding::kCopyTooSmall};
  python.insert({.python_frames = frames, .has_more_python_frames = true}, {&native}, chain);

  std::vector<std::string> names;
  for (const CodeLocation& caller : chain.callers) {
    const Image& image = *caller.mapping->image;
    names.push_back(image.describe ? image.describe().value_or(DescribedCode{}).row.name
                                   : image.row.path);
  }
  EXPECT_EQ(names, (std::vector<std::string>{"[skipped caller]", "[unknown Python code]", "f",
                                             "[outer Python frames]"}));
  EXPECT_EQ(stamps[1], 0U);
}

}  // namespace
}  // namespace opsample
