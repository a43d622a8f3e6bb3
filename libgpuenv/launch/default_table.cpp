#include "launch/default_table.hpp"

#include "config/catalog.hpp"
#include "env/state_codec.hpp"
#include "env/variables.h"

namespace gpuenv {

struct DefaultRow {
    Strings match;
    Value profile;  ///< "?" for a broken rule.
};
GPUENV_STATE_FIELDS(DefaultRow, match, profile)

Value default_table(const Config& config) {
    std::vector<DefaultRow> rows;
    for (const PartitionRule& rule : config.partitions) {
        const bool is_broken = has_default(rule) && !rule.problem.empty();
        rows.push_back({rule.match, is_broken ? "?" : Catalog(config, &rule).default_name()});
    }
    while (!rows.empty() && !rows.back().profile) rows.pop_back();
    const std::string table = encode_state(rows);
    return rows.empty() || table.size() > state_size_limit ? Value() : table;
}

Value default_in_table(const Environment& job, const std::string& partition) {
    const auto rows = decode_state<std::vector<DefaultRow>>(text_of(job, default_table_variable));
    const DefaultRow* found = rows ? row_for_partition(*rows, partition) : nullptr;
    return found == nullptr ? Value() : found->profile;
}

}  // namespace gpuenv
