#include "opreport/html/page.h"

#include <nettle/base64.h>
#include <nettle/sha2.h>

#include <algorithm>

#include <fmt/format.h>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "opreport/export/gzip.h"
#include "opreport/html/page_code.h"
#include "opreport/html/page_marks.h"
#include "opreport/html/page_operations.h"
#include "opreport/html/page_recording.h"

namespace opsample {
namespace {

constexpr const char* kPage =
#include "opreport/html/viewer/page.html.inc"
    ;
constexpr const char* kStyle =
#include "opreport/html/viewer/viewer.css.inc"
    ;
constexpr const char* kScript =
#include "opreport/html/viewer/viewer.js.inc"
    ;

std::string base64(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  ::base64_encode_raw(text.data(), bytes.size(),
                      reinterpret_cast<const std::uint8_t*>(bytes.data()));
  return text;
}

// By which the content security policy allows this one style or script, and no other.
std::string hash_of(std::string_view text) {
  sha256_ctx context{};
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  ::sha256_init(&context);
  ::sha256_update(&context, text.size(), reinterpret_cast<const std::uint8_t*>(text.data()));
  ::sha256_digest(&context, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
  return base64(digest);
}

// What viewer/data.js reads: the JSON, and then columns of numbers, each behind its length.
class Packer {
 public:
  explicit Packer(const std::string& json) {
    add_number(json.size());
    bytes_ += json;
  }

  template <class Rows, class... Columns>
  void add(const Rows& rows, Columns... columns) {
    const auto add_column = [&](auto column) {
      add_number(rows.size());
      for (const auto& row : rows) add_number(std::invoke(column, row));
    };
    (add_column(columns), ...);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void add_number(std::uint64_t number) { protozero::add_varint_to_buffer(&bytes_, number); }

  std::string bytes_;
};

}  // namespace

std::vector<PageSubject::Series> PageSubject::columns() const {
  std::vector<Series> columns;
  if (comparison == nullptr) {
    for (std::size_t event = 0; event < profile.columns.size(); ++event)
      columns.push_back({event, false, &profile});
    return columns;
  }
  for (std::size_t event = 0; event < comparison->events().size(); ++event) {
    const NoiseModel& noise = comparison->events()[event].noise;
    columns.insert(columns.end(), noise.old_runs(), {event, true, &comparison->old_side()});
    columns.insert(columns.end(), noise.new_runs(), {event, false, &comparison->new_side()});
  }
  return columns;
}

namespace {

std::string pack(const PageSubject& subject, std::vector<std::string>& problems) {
  const OwnCode own(subject.profile, subject.own_code.value_or(""));
  PageCalls calls(subject.profile, own);
  const PageCosts costs = make_page_costs(subject, calls);
  Fields about;
  std::vector<std::string> left_out = costs.left_out;
  std::ranges::copy(calls.left_out(), std::back_inserter(left_out));
  // First, since it may add to the tables of functions and lines.
  describe_marks(about, subject, calls);
  problems = describe_code(about, subject, calls, left_out);
  std::ranges::copy(problems, std::back_inserter(left_out));
  describe_recording(about, subject, costs, left_out);
  describe_operations(about, subject, calls, costs);

  Packer packer(to_json(about));
  packer.add(calls.lines(), &PageLine::file, &PageLine::number);
  packer.add(calls.places(), &PagePlace::function, &PagePlace::line, &PagePlace::instruction);
  packer.add(
      calls.nodes(),
      [&](const PageNode& node) {
        return static_cast<std::uint64_t>(&node - calls.nodes().data()) - node.parent;
      },
      &PageNode::place, &PageNode::destination);
  packer.add(costs.groups, &PageGroup::bucket, &PageGroup::track, &PageGroup::entries);
  packer.add(costs.entries, &PageEntry::node_step, &PageEntry::climb, &PageEntry::periods,
             &PageEntry::remainder);
  return base64(gzip(packer.bytes(), 3));
}

std::string data_element(ShownFrames frames, std::string_view id, const std::string& data) {
  return fmt::format(R"(<script{} data-frames="{}" type="application/octet-stream">{}</script>)",
                     id, shown_frames_names().at(static_cast<std::size_t>(frames)), data);
}

}  // namespace

std::string page_data(const PageSubject& subject) {
  std::vector<std::string> problems;
  return pack(subject, problems);
}

Page html_page(const PageSubject& subject, const OtherFrames& others) {
  std::vector<std::string> problems;
  std::string data =
      data_element(subject.new_side().frames, R"( id="data")", pack(subject, problems));
  for (const auto& [frames, other] : others) data += data_element(frames, "", other);
  return {fmt::format(fmt::runtime(kPage), fmt::arg("style", kStyle),
                      fmt::arg("style_hash", hash_of(kStyle)), fmt::arg("script", kScript),
                      fmt::arg("script_hash", hash_of(kScript)), fmt::arg("data", data)),
          std::move(problems)};
}

}  // namespace opsample
