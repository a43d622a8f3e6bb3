#include "slurm/slurm_files.hpp"

namespace gpuenv {
namespace {

constexpr int include_depth_limit = 8;

/// Slurm takes spaces on either side of "=", and in a value that is in double quotes.
SlurmLine settings_on(std::string_view line) {
    SlurmLine settings;
    for (std::size_t equals = 0; (equals = line.find('=')) != std::string_view::npos;) {
        const Strings before = words(line.substr(0, equals));
        line = trimmed(line.substr(equals + 1));
        const bool is_quoted = line.starts_with('"');
        line.remove_prefix(is_quoted ? 1 : 0);
        const std::string_view value = line.substr(0, line.find_first_of(is_quoted ? "\"" : " \t"));
        if (!before.empty()) settings[lowercase(before.back())] = value;
        line.remove_prefix(std::min(value.size() + 1, line.size()));
    }
    return settings;
}

/// "%c" stands for the ClusterName that an earlier line gave.
std::string with_cluster_name(std::string path, const Strings& earlier) {
    const std::size_t at = path.find("%c");
    for (const std::string& line : at == std::string::npos ? Strings() : earlier) {
        const std::string name = text_of(settings_on(line), "clustername");
        if (!name.empty()) return path.replace(at, 2, lowercase(name));
    }
    return path;
}

void read_lines_into(const Path& file, int depth, Strings& lines) {
    std::string pending;
    for (const std::string& raw : split(read_if_possible(file) + "\n", '\n')) {
        pending = std::string(trimmed(pending.append(raw, 0, raw.find('#'))));
        if (pending.ends_with('\\')) {
            pending.pop_back();
            continue;
        }
        const std::string line = std::exchange(pending, "");
        const Strings found = words(line);
        if (found.size() == 2 && equal_ignoring_case(found[0], "include") && depth < include_depth_limit) {
            for (const Path& included : matching_paths(file.parent_path() / with_cluster_name(found[1], lines)))
                read_lines_into(included, depth + 1, lines);
        } else if (!line.empty()) {
            lines.push_back(line);
        }
    }
}

}  // namespace

Strings read_slurm_lines(const Path& file) {
    Strings lines;
    read_lines_into(file, 0, lines);
    return lines;
}

std::vector<SlurmLine> read_slurm_settings(const Path& file) {
    std::vector<SlurmLine> settings;
    for (const std::string& line : read_slurm_lines(file)) settings.push_back(settings_on(line));
    return settings;
}

}  // namespace gpuenv
