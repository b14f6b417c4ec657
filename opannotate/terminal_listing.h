#pragma once

// The listings as a terminal gets them.

#include "libsample/annotate/annotated_source.h"
#include "libsample/terminal/cost_columns.h"
#include "opannotate/annotate_options.h"

namespace opsample {

// The columns that follow a listing's figures, and a row's cells in them.
void add_code_columns(std::vector<TableColumn>& columns, std::string place_title,
                      const Presentation& presentation);
void add_code_cells(std::vector<Cell>& cells, std::string place, std::string_view code,
                    Ink ink = Ink::kPlain);

// A file's heading, with something about it to the right.
std::string file_heading(std::string_view path, const std::string& figures,
                         const Presentation& presentation);

std::string terminal_source(const Profile& profile, const AnnotatedFile& file,
                            const SourceFile& source, const AnnotateOptions& options);

std::string terminal_assembly(const Profile& profile, const AnnotatedPiece& piece,
                              const AnnotateOptions& options, SourceFiles& sources);

}  // namespace opsample
