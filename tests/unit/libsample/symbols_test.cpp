#include "libsample/annotate/source_files.h"
#include "libsample/elf/symbol_names.h"
#include "libsample/render/labels.h"
#include "libsample/symbols/demangle.h"
#include "libsample/symbols/function_table.h"
#include "libsample/symbols/saved_names.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

TEST(Demangle, SignatureIsLeftOut) {
  for (const auto& [name, expected] : std::vector<std::pair<std::string, std::string>>{
           {"int const& std::max<int>(int const&, int const&)", "std::max<>"},
           {"(anonymous namespace)::A::f(void (*)(int)) const", "(anonymous namespace)::A::f"},
           {"A::f(int) const::{lambda(char)#1}::operator()(char) const",
            "A::f::{lambda#1}::operator()"},
           {"V::m() volatile", "V::m"},
           {"f(int) [clone .cold]", "f"},
           {"operator new(unsigned long)", "operator new"},
           {"std::vector<int>::operator[](unsigned long) &&", "std::vector<>::operator[]"},
           {"non-virtual thunk to A::f()", "non-virtual thunk to A::f"}})
    EXPECT_EQ(without_signature(name), expected);
}

TEST(Names, PublicAliasComesFirst) {
  EXPECT_LT(alias_rank("malloc", false), alias_rank("__libc_malloc", false));
  EXPECT_LT(alias_rank("free@@GLIBC_2.2.5", false), alias_rank("cf@GLIBC_2.2.5", false));
  EXPECT_LT(alias_rank("____strtol", true), alias_rank("__GI_____strtol", true));
}

TEST(Names, CompilersSuffixesAreDropped) {
  for (const char* name :
       {"foo", "foo.cold", "foo.isra.0.cold", "foo.lto_priv.3.part.0", "foo@@V1"}) {
    EXPECT_EQ(plain_name(name), "foo");
  }
  for (const char* name :
       {"main._omp_fn.0", "main.coldStart", "strings.clone", "_ZN4core..clone..Clone5cloneE"}) {
    EXPECT_EQ(plain_name(name), name);
  }
}

TEST(Names, AreDemangledForCppAndRust) {
  const char* name = "_Z1fRKSt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESaIS5_EE";
  EXPECT_EQ(demangle(name, Demangling::kSmart), "f(std::vector<std::string> const&)");
  EXPECT_EQ(demangle(name, Demangling::kNone), name);
  EXPECT_EQ(demangle("_ZN4demo4spin17h0123456789abcdefE", Demangling::kNormal), "demo::spin");
  EXPECT_EQ(demangle("_RNvCs1234_4demo4spin", Demangling::kNormal), "demo::spin");
  EXPECT_EQ(demangle("i", Demangling::kNormal), "i");
  EXPECT_TRUE(demangle(std::string(100'000, 'a'), Demangling::kNormal).ends_with("a[cut]"));
}

TEST(Names, TemplateArgumentsFoldAndOperatorsStay) {
  EXPECT_EQ(without_template_arguments("a<b<c> >::operator<<(d<e>)"), "a<>::operator<<(d<>)");
}

TEST(SavedNames, AddressWithTwoNamesIsAmbiguous) {
  const SavedNames names({{{}, FileOffset{0x100}, 0x100, "f"},
                          {{}, FileOffset{0x110}, 0x10, "f"},
                          {{}, FileOffset{0x180}, 0x10, "g"}});
  EXPECT_EQ(names.find(FileOffset{0x115}).symbol->name, "f");
  EXPECT_EQ(names.find(FileOffset{0x1ff}).symbol->name, "f");
  EXPECT_TRUE(names.find(FileOffset{0x185}).is_ambiguous);
  EXPECT_EQ(names.find(FileOffset{0x200}).symbol, nullptr);
}

TEST(SourceText, LinesEndAsTheyDoForACompiler) {
  const SourceText text(
      "\xEF\xBB\xBF"
      "a\r\n\n\xe9\rlast");
  ASSERT_EQ(text.line_count(), 4U);
  EXPECT_EQ(text.line(1), "a\r\n");
  EXPECT_EQ(text.line(3), "\xe9\r");
  EXPECT_EQ(text.line(4), "last");
  EXPECT_EQ(text.line(5), "");
  EXPECT_EQ(SourceText("").line_count(), 0U);
}

TEST(SourcePaths, MirroredOnesStayInsideTheirFolder) {
  EXPECT_EQ(mirrored_path("/a/../../b.c"), "b.c");
  EXPECT_EQ(mirrored_path("../../etc/x"), "__/__/etc/x");
}

TEST(Labels, PercentagesAreOprofiles) {
  EXPECT_EQ(percent_label(180, 242), "74.3802");
  EXPECT_EQ(percent_label(1, 1), "100.000");
  EXPECT_EQ(percent_label(0, 1), "      0");
  EXPECT_EQ(percent_label(95, 10'000'000), "9.5e-04");
}

}  // namespace
}  // namespace opsample
