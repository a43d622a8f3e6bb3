#include "slurm/node_lines.hpp"

#include "slurm/hostlist.hpp"

namespace gpuenv {

std::string configured_address(const std::string& node, std::string_view aliases,
                               const std::vector<SlurmLine>& slurm_conf) {
    // Each is NAME:ADDRESS:HOST. The address may be in brackets, and have colons of its own.
    for (const std::string& alias : split(aliases, ',')) {
        if (!alias.starts_with(node + ":") || alias.rfind(':') == node.size()) continue;
        return join(words(alias.substr(node.size() + 1, alias.rfind(':') - node.size() - 1), "[]"), "");
    }
    for (const SlurmLine& line : slurm_conf) {
        const Strings names = expand_hostlist(text_of(line, "nodename"));
        const auto place = std::ranges::find(names, node) - names.begin();
        if (place == std::ssize(names)) continue;
        for (const char* key : {"nodeaddr", "nodehostname"}) {
            const Strings hosts = expand_hostlist(text_of(line, key));
            // Several slurmds on one machine share one.
            if (!hosts.empty()) return hosts.at(std::min(place, std::ssize(hosts) - 1));
        }
    }
    return node;
}

TextMap cloud_nodes(const std::vector<SlurmLine>& slurm_conf) {
    TextMap nodes;
    SlurmLine defaults;
    for (SlurmLine line : slurm_conf) {
        if (!line.contains("nodename")) continue;
        line.insert(defaults.begin(), defaults.end());
        if (equal_ignoring_case(line.at("nodename"), "default")) {
            defaults = line;
        } else if (equal_ignoring_case(text_of(line, "state"), "cloud")) {
            for (const std::string& name : expand_hostlist(line.at("nodename"))) nodes[name] = text_of(line, "gres");
        }
    }
    return nodes;
}

}  // namespace gpuenv
