#include "opreport/sql/sql_report.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/render/caveats.h"
#include "opreport/sql/named_tables.h"
#include "opreport/sql/query.h"
#include "opreport/text/table_text.h"

namespace opsample {
namespace {

struct PlainCell {
  std::string operator()(std::nullptr_t) const { return "NULL"; }
  std::string operator()(const std::vector<Fields>& /*list*/) const { return {}; }
  std::string operator()(const auto& number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return printable(text); }
};

std::string as_text(const QueryResult& result, const Layout& layout) {
  std::vector<TableColumn> columns;
  for (const std::string& name : result.columns) {
    const std::size_t i = columns.size();
    const bool has_text = std::ranges::any_of(result.rows, [&](const std::vector<Value>& row) {
      return std::holds_alternative<std::string>(row[i]);
    });
    columns.push_back({printable(name),
                       has_text ? TableColumn::Kind::kName : TableColumn::Kind::kFigure,
                       TableColumn::Need::kAlways, layout.presentation.width / 4});
  }
  std::vector<std::vector<std::string>> rows;
  for (const std::vector<Value>& row : result.rows) {
    std::vector<std::string>& cells = rows.emplace_back();
    for (const Value& value : row) cells.push_back(std::visit(PlainCell{}, value));
  }
  return table_text(columns, rows, layout);
}

std::string as_csv(const QueryResult& result, bool with_header) {
  std::string text;
  const auto add_line = [&](const auto& cells) {
    for (const auto& cell : cells)
      text += csv_cell_of(cell) + (&cell == &cells.back() ? "\n" : ",");
  };
  if (with_header) add_line(result.columns);
  for (const std::vector<Value>& row : result.rows) add_line(row);
  return text;
}

std::string as_json(const QueryResult& result) {
  for (const std::string& name : result.columns) {
    if (std::ranges::count(result.columns, name) > 1)
      throw UsageError("JSON can't hold two columns called '{}'; name one with AS", name);
  }
  std::string text = fmt::format("{{\"format_version\":{},\n\"rows\":[", kJsonFormatVersion);
  for (const std::vector<Value>& row : result.rows) {
    Fields fields;
    for (std::size_t i = 0; i < row.size(); ++i) fields.add(result.columns[i], row[i]);
    text += (&row == result.rows.data() ? "\n" : ",\n") + to_json(fields);
  }
  return text + "\n]}\n";
}

}  // namespace

std::string sql_report(const std::string& sql, const ReportRequest& request, const Layout& layout,
                       Presenter& presenter) {
  Query query(sql);
  const Profile profile = open_profile(request, query.detail(), query.names());
  const QueryResult result = query.run(profile);
  presenter.caveat(caveats(profile, query.names()));
  if (profile.columns.size() > 1 && lower_case(sql).find("event") == std::string::npos &&
      sql.find('*') == std::string::npos) {
    presenter.caveat(
        {"the samples are of several events, whose weights don't add up; select or group by "
         "`event`"});
  }
  if (layout.format == Format::kJson) return as_json(result);
  return layout.format == Format::kCsv ? as_csv(result, layout.header) : as_text(result, layout);
}

void export_named_tables(const ReportRequest& request, const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored))
    throw UsageError("{} is not a regular file, which a database needs; give -o another", path);
  const Detail all{.threads = true,
                   .cpus = true,
                   .stacks = true,
                   .times = true,
                   .flat_waits = true,
                   .hosts = true};
  const Profile profile = open_profile(request, all, Names::kLines);

  const std::string partial =
      fmt::format("{}.{}.tmp", std::filesystem::absolute(path).native(), ::getpid());
  if (!open_at(AT_FDCWD, partial, O_WRONLY | O_CREAT | O_EXCL, 0666))
    throw errno_error("cannot write {}", path);
  try {
    {
      const Database database(partial, path, Database::Access::kWrite);
      database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
      create_named_tables(database);
      fill_named_tables(database, profile);
    }
    if (::rename(partial.c_str(), path.c_str()) != 0) throw errno_error("cannot write {}", path);
  } catch (const Error&) {
    ::unlink(partial.c_str());
    throw;
  }
  notices(caveats(profile, Names::kLines));
  if (std::ranges::any_of(profile.tasks, [](const Task& task) { return !task.command.empty(); }))
    notice(
        fmt::format("{} holds the processes' command lines, which may have secrets in them", path));
}

}  // namespace opsample
