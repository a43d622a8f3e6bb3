#include "launch/default_table.hpp"

#include "config/catalog.hpp"
#include "env/variables.h"

namespace gpuenv {
namespace {

constexpr std::size_t table_size_limit = 100'000;  // The kernel takes 128 KiB for one variable.

}  // namespace

// The text is "PROFILE=PATTERN PROFILE=PATTERN", in the rules' order. No partition or profile has a space in its name.
// The default of a broken rule is "?".

Value default_table(const Config& config) {
    Strings rows;
    std::size_t rows_needed = 0;
    for (const PartitionRule& rule : config.partitions) {
        const Value name = has_default(rule) && !rule.problem.empty() ? "?" : Catalog(config, &rule).default_name();
        for (const std::string& pattern : rule.match) rows.push_back(name.value_or("") + "=" + pattern);
        if (name) rows_needed = rows.size();
    }
    rows.resize(rows_needed);
    const std::string table = join(rows, " ");
    return table.empty() || table.size() > table_size_limit ? Value() : table;
}

Value default_in_table(const Environment& job, const std::string& partition) {
    for (const std::string& row : words(text_of(job, default_table_variable))) {
        const std::size_t equals = row.find('=');
        if (equals == std::string::npos || !matches_partition(row.substr(equals + 1), partition)) continue;
        return equals == 0 ? Value() : row.substr(0, equals);
    }
    return std::nullopt;
}

}  // namespace gpuenv
