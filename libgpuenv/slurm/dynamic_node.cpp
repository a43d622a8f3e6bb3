#include "slurm/dynamic_node.hpp"

#include <unistd.h>

#include "slurm/slurm_files.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv {
namespace {

/// Any user can give a process that name, also one that is setuid. The gate goes by the answer, so root looks at the
/// program itself, which only root can see.
bool is_roots_slurmd(const Path& process) {
    if (read_if_possible(process / "comm") != "slurmd\n" ||
        !mentions(read_if_possible(process / "status"), "\nUid:\t0\t0\t"))
        return false;
    std::error_code ignored;
    const std::string program = std::filesystem::read_symlink(process / "exe", ignored).filename();
    return geteuid() != 0 || program == "slurmd" || program == "slurmd (deleted)";
}

std::vector<Strings> slurmd_commands(const Path& proc) {
    std::vector<Strings> commands;
    for (const Path& process : matching_entries(proc, "[0-9]*")) {
        if (is_roots_slurmd(process)) commands.push_back(split(read_if_possible(process / "cmdline"), '\0'));
    }
    return commands;
}

}  // namespace

std::optional<Strings> features_in_arguments(const Strings& arguments, const std::string& node,
                                             const std::string& host) {
    bool is_dynamic = false;
    std::string name = host;
    std::string conf;
    for (std::size_t at = 1; at < arguments.size(); ++at) {
        const std::string& word = arguments[at];
        const auto value_from = [&](std::size_t start) {
            if (start < word.size()) return word.substr(start);
            return ++at < arguments.size() ? arguments[at] : std::string();
        };
        if (word == "--conf" || word.starts_with("--conf=")) conf = value_from(std::string_view("--conf=").size());
        if (!word.starts_with('-') || word.starts_with("--")) continue;
        // Letters may share one word, up to the first that takes a value.
        const std::size_t valued = word.find_first_of("dfLnN");
        is_dynamic = is_dynamic || mentions(word.substr(0, valued), "Z");
        if (valued == std::string::npos) continue;
        if (std::string value = value_from(valued + 1); word[valued] == 'N') name = std::move(value);
    }
    if (!is_dynamic || name != node) return std::nullopt;
    const SlurmLine line = settings_on(conf);
    return words(lookup(line, "features").value_or(text_of(line, "feature")), ",");
}

std::optional<Strings> dynamic_features(const std::string& node, const Path& proc) {
    for (const Strings& command : FileMemory::recall(proc, [&] { return slurmd_commands(proc); })) {
        if (auto features = features_in_arguments(command, node, own_node_name({}))) return features;
    }
    return std::nullopt;
}

}  // namespace gpuenv
