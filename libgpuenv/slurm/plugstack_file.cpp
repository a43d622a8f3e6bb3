#include "slurm/plugstack_file.hpp"

#include "base/install_tree.hpp"
#include "slurm/plugstack.hpp"

namespace gpuenv {

Path plugstack_file(const SlurmSite& slurm) {
    const std::string named = slurm.setting("plugstackconfig");
    return slurm.conf().parent_path() / (named.empty() ? "plugstack.conf" : named);
}

std::optional<PluginLine> find_plugin_line(const SlurmSite& slurm, const Path& default_config) {
    for (const std::string& text : read_slurm_lines(plugstack_file(slurm))) {
        const Strings line = words(text);
        if (line.size() < 2 || Path(line[1]).filename() != install_tree().plugin.filename()) continue;
        PluginLine found{line[1], default_config};
        for (const std::string& argument : line) found.config = config_in_argument(argument).value_or(found.config);
        return found;
    }
    return std::nullopt;
}

}  // namespace gpuenv
