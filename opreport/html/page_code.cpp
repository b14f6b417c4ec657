#include "opreport/html/page_code.h"

#include <algorithm>

#include "libsample/annotate/annotated_assembly.h"
#include "libsample/base/child.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/labels.h"
#include "libsample/render/name_marks.h"

namespace opsample {
namespace {

constexpr std::size_t kMostDisassembled = 100;  // functions
constexpr std::uint64_t kMostCodeBytes = 200 << 10;
constexpr std::size_t kMostSourceBytes = 3 << 20;
constexpr std::size_t kLongestLine = 400;

// viewer/source.js has the same two.
constexpr std::uint32_t kContextLines = 3;
constexpr std::uint32_t kLongestGap = 60;

// How much each place matters: its own cost, and a little of what it calls.
std::vector<double> rate_places(PageCalls& calls) {
  constexpr double kPartOfCallees = 0.05;
  const std::vector<PageNode>& nodes = calls.nodes();
  std::vector<double> totals(nodes.size());
  std::vector<double> ratings(calls.places().size());
  for (const PageStack& stack : calls.stacks()) {
    totals[stack.node] += stack.importance;
    ratings[nodes[stack.node].place] += stack.importance;
  }
  for (std::size_t node = nodes.size(); node-- > 1;) {
    totals[nodes[node].parent] += totals[node];
    ratings[nodes[node].place] += kPartOfCallees * totals[node];
  }
  return ratings;
}

template <class Key>
std::vector<Key> by_rating(const std::vector<std::pair<Key, double>>& parts) {
  std::vector<std::pair<double, Key>> sums;
  absl::flat_hash_map<Key, PageIndex> indices;
  for (const auto& [key, rating] : parts)
    sums[intern_row(indices, key, sums, {0, key})].first += rating;
  std::ranges::stable_sort(sums, std::greater{}, [](const auto& sum) { return sum.first; });
  std::vector<Key> keys;
  for (const auto& [rating, key] : sums) keys.push_back(key);
  return keys;
}

// A profile of just the sites whose functions are to be disassembled.
Profile choose_code(const PageSubject& subject, PageCalls& calls,
                    const std::vector<double>& ratings) {
  std::vector<std::pair<const Function*, double>> parts;
  absl::flat_hash_map<const Function*, std::vector<const Site*>> sites;
  for (std::size_t place = 0; place < ratings.size(); ++place) {
    const Site* site = calls.places()[place].site;
    if (site == nullptr || !site->address || !site->extent.contains(*site->address)) continue;
    parts.emplace_back(&site->function(), ratings[place]);
    sites[&site->function()].push_back(site);
  }
  Profile chosen;
  chosen.columns = {subject.profile.columns.front()};
  const Task& nobody = chosen.tasks.emplace_back();
  std::size_t functions = 0;
  std::uint64_t bytes = 0;
  for (const Function* function : by_rating(parts)) {
    const std::uint64_t size = sites[function].front()->extent.size();
    if (functions == kMostDisassembled || bytes + size > kMostCodeBytes) continue;
    ++functions;
    bytes += size;
    for (const Site* site : sites[function])
      chosen.entries.push_back({.task = &nobody, .site = site, .cost = {1, 1}});
  }
  return chosen;
}

// Those in the function's own file come first. Of other files' lines only those with samples are
// given, since each brings its text into the page.
std::string lines_of(const InlineChain& chain, const CodeImage* image, PageCalls& calls) {
  std::vector<std::string> lines;
  for (const bool is_own_file : {true, false}) {
    for (const SourceFrame& frame : chain) {
      if (!frame.position.is_known() ||
          is_own_file != (frame.position.file == chain.back().position.file))
        continue;
      const PageIndex line = is_own_file ? calls.line_index(frame.position, image)
                                         : calls.find_line(frame.position, *image);
      if (line != 0) lines.push_back(std::to_string(line));
    }
  }
  return join(lines, " ");
}

// What opannotate would advise needs an option that only it has.
std::string for_a_page(const std::string& problem) {
  if (!find_program(Objdump().program))
    return "objdump is not installed; install binutils, and make the page again";
  return problem.substr(0, problem.find("; for another architecture")) +
         "; `opannotate -a` can be given another --objdump";
}

using CodeProblems = absl::flat_hash_map<const Function*, std::string>;

std::vector<Fields> instruction_fields(const Profile& chosen, PageCalls& calls,
                                       CodeProblems& problems) {
  std::vector<Fields> list(1);
  std::map<std::pair<const Function*, ElfAddress>, PageIndex> indices;
  for (const AnnotatedPiece& piece :
       annotate_assembly(chosen, {.with_source = true, .demangling = Demangling::kSmart})) {
    if (piece.instructions.empty()) problems[piece.function] = for_a_page(piece.problem);
    for (const AnnotatedInstruction& instruction : piece.instructions) {
      indices[{piece.function, instruction.address}] = static_cast<PageIndex>(list.size());
      Fields& fields = list.emplace_back();
      fields.add("function", std::uint64_t{calls.function_index(piece.function)});
      fields.add("address", fmt::format("{:x}", raw(instruction.address)));
      fields.add("text", printable_line(instruction.text.substr(0, kLongestLine)));
      fields.add("lines", lines_of(instruction.source, piece.function->image, calls));
    }
  }
  for (PagePlace& place : calls.places()) {
    if (place.site == nullptr || !place.site->address) continue;
    auto found = indices.upper_bound({&place.site->function(), *place.site->address});
    if (found == indices.begin()) continue;
    const auto& [function, address] = (--found)->first;
    if (function == &place.site->function() && place.site->extent.contains(address))
      place.instruction = found->second;
  }
  return list;
}

void tell_apart(std::vector<std::string>& names, const PageCalls& calls) {
  std::map<std::pair<const CodeImage*, std::string>, std::vector<PageIndex>> alike;
  for (PageIndex index = 0; index < names.size(); ++index)
    alike[{calls.functions()[index]->image, names[index]}].push_back(index);
  for (const auto& [name, indices] : alike) {
    std::vector<std::string_view> whole;
    for (const PageIndex index : indices) whole.emplace_back(calls.functions()[index]->name);
    if (std::ranges::count(whole, whole.front()) == std::ssize(whole)) continue;
    const std::vector<std::string> marks = distinguishing_marks(whole);
    for (std::size_t i = 0; i < indices.size(); ++i) names[indices[i]] += marks[i];
  }
}

// Overloads keep their parameters, and a template's instances get a mark.
std::vector<std::string> short_names(const PageCalls& calls) {
  std::vector<std::string> names;
  absl::flat_hash_map<std::pair<const CodeImage*, std::string>, std::set<std::string>> overloads;
  for (PageIndex index = 0; index < calls.functions().size(); ++index) {
    const Function& function = *calls.functions()[index];
    names.push_back(calls.is_group(index) ? function.name : short_label(function));
    names.back() += lambda_place(function);
    if (!function.is_inlined)
      overloads[{function.image, names.back()}].insert(without_template_arguments(function.name));
  }
  for (PageIndex index = 0; index < names.size(); ++index) {
    const Function& function = *calls.functions()[index];
    if (!function.is_inlined && overloads[{function.image, names[index]}].size() > 1)
      names[index] = without_template_arguments(frame_label(function));
  }
  tell_apart(names, calls);
  return names;
}

std::vector<Fields> function_fields(PageCalls& calls, const CodeProblems& problems) {
  const std::vector<std::string> names = short_names(calls);
  std::vector<Fields> list;
  for (PageIndex index = 0; index < calls.functions().size(); ++index) {
    const Function& function = *calls.functions()[index];
    const bool is_group = calls.is_group(index);
    const bool is_code = !is_group && !is_stand_in(function);
    Fields& fields = list.emplace_back();
    fields.add("name", is_group ? function.name : frame_label(function));
    fields.add("short", names[index]);
    fields.add("image", is_code ? image_label(*function.image, false) : "");
    fields.add(
        "kind",
        std::string(index == kNoOwnCodeIndex ? "cut" : kind_of(is_group ? nullptr : &function)));
    if (is_code && is_kernel_code(function.image->row.kind)) fields.add("is_kernel", true);
    if (calls.own().has(function)) fields.add("is_own", true);
    if (const auto problem = problems.find(&function); problem != problems.end())
      fields.add("why_no_code", printable(problem->second));
    fields.add("line", std::uint64_t{calls.line_index(function.declared, function.image)});
    if (is_code && !function.declared.is_known())
      fields.add("reason",
                 printable(function.name.empty() ? function.reason : function.image->why_no_lines));
  }
  return list;
}

// Returns the bytes taken.
std::size_t add_text(std::vector<Fields>& lines, const SourceText& text,
                     const std::set<std::uint32_t>& wanted, std::uint32_t longest_gap) {
  std::size_t bytes = 0;
  std::uint64_t next = 1;
  for (const std::uint64_t number : wanted) {
    if (lines.empty() || number > next + longest_gap)
      next = std::max(next, number - std::min<std::uint64_t>(number, kContextLines));
    for (; next <= std::min<std::uint64_t>(number + kContextLines, text.line_count()); ++next) {
      const std::string_view line = text.line(static_cast<std::uint32_t>(next));
      lines.emplace_back().add("number", next);
      lines.back().add("text", printable_line(line.substr(0, kLongestLine)) +
                                   (line.size() > kLongestLine ? "…" : ""));
      bytes += std::min(line.size(), kLongestLine);
    }
  }
  return bytes;
}

std::string note_on(const SourceFile& source) {
  if (!source.text)
    return fmt::format("The file is {}; make the page again with --search-dirs=FOLDER",
                       printable(source.problem));
  return source.is_newer_than_code
             ? "The file is newer than the program, so its lines may have moved"
             : "";
}

std::vector<Fields> file_fields(const PageSubject& subject, PageCalls& calls,
                                const std::vector<double>& ratings,
                                std::vector<std::string>& left_out) {
  std::vector<std::set<std::uint32_t>> wanted(calls.files().size());
  std::vector<std::pair<PageIndex, double>> parts;
  for (const PageLine& line : calls.lines()) {
    wanted[line.file].insert(line.number);
    parts.emplace_back(line.file, 0);
  }
  for (std::size_t place = 0; place < ratings.size(); ++place)
    parts.emplace_back(calls.lines()[calls.places()[place].line].file, ratings[place]);

  std::vector<Fields> list(calls.files().size());
  std::size_t bytes = 0;
  for (const PageIndex index : by_rating(parts)) {
    const auto& [path, image] = calls.files()[index];
    std::vector<Fields> lines;
    std::string note = !subject.with_source
                           ? "The source text was left out; make the page again without --no-source"
                           : "The page has no room for this file's text; opannotate -s has it";
    if (index != 0 && subject.comparison != nullptr &&
        subject.comparison->lines().old_text({path, *wanted[index].begin()})) {
      note = "These lines of the old build have no place in the new source";
    } else if (index != 0 && subject.with_source && bytes < kMostSourceBytes) {
      const SourceFile& source = subject.sources.open(path, *image);
      if (source.text)
        bytes +=
            add_text(lines, *source.text, wanted[index], is_system_header(path) ? 0 : kLongestGap);
      note = note_on(source);
    }
    list[index].add("path", printable(path));
    list[index].add("is_system", is_system_header(path));
    list[index].add("is_own", calls.own().has(SourceLine{path}));
    list[index].add("note", index == 0 ? "" : note);
    list[index].add("text", std::move(lines));
  }
  if (bytes >= kMostSourceBytes)
    left_out.emplace_back(
        "To keep the page small, it has the text of only the hottest source files; `opannotate -s` "
        "has all");
  return list;
}

}  // namespace

std::vector<std::string> describe_code(Fields& about, const PageSubject& subject, PageCalls& calls,
                                       std::vector<std::string>& left_out) {
  const std::vector<double> ratings = rate_places(calls);
  const Profile chosen = choose_code(subject, calls, ratings);
  CodeProblems problems;
  // In this order, since each may add to the tables of those after it.
  about.add("instructions", instruction_fields(chosen, calls, problems));
  about.add("functions", function_fields(calls, problems));
  about.add("files", file_fields(subject, calls, ratings, left_out));
  std::vector<Fields> destinations;
  for (const std::string_view name : calls.destinations())
    destinations.emplace_back().add("name", printable(name));
  about.add("destinations", std::move(destinations));
  if (problems.empty()) return {};
  return {"the page lacks instructions: " + problems.begin()->second};
}

}  // namespace opsample
