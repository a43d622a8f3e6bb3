#include "profile/nccl_network.hpp"

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "base/subprocess.hpp"
#include "config/config.hpp"
#include "env/search_paths.hpp"
#include "profile/site_library.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view plain_plugin_name = "libnccl-net.so";

/// The NCCL_NET_PLUGIN that leads to this file. It is never a path, which several releases cannot open.
Value name_for_nccl(const Path& plugin) {
    constexpr std::string_view start = "libnccl-net-";
    const std::string stem = plugin.stem();
    if (plugin.filename() == plain_plugin_name) return std::nullopt;
    if (stem.starts_with(start) && plugin.extension() == ".so") return stem.substr(start.size());
    fail(
        "NCCL opens only files named {} or {}NAME.so, and not {}; ask the admin to give nccl_net.plugin such a file or "
        "link",
        plain_plugin_name, start, plugin.native());
}

bool has_own_plugin(const Environment& job, const Path& plugin) {
    if (const std::string named = text_of(job, net_plugin_variable); !named.empty())
        return named != name_for_nccl(plugin);
    return has_any(entries_of(job, "LD_LIBRARY_PATH"), [&](const Path& directory) {
        return is_file(directory / plain_plugin_name) && !same_file(directory, plugin.parent_path()) &&
               !is_system_library_directory(directory);
    });
}

}  // namespace

std::optional<Path> find_net_plugin(const Path& path) {
    if (is_file(path)) return path;
    for (const Path& directory : library_directories_under(path)) {
        auto files = matching_entries(directory, "libnccl-net-*.so");
        std::erase_if(files, [](const Path& file) { return !is_file(file); });
        // A name of its own comes first, since any other directory may hold a file with the plain name.
        const Path plain = directory / plain_plugin_name;
        if (const Path* same = find_first(files, [&](const Path& file) { return same_file(file, plain); }))
            return *same;
        if (is_file(plain)) return plain;
        if (files.size() > 1) {
            fail("{} holds several network plugins; ask the admin to name one file in nccl_net.plugin",
                 directory.native());
        }
        if (!files.empty()) return files.front();
    }
    return std::nullopt;
}

bool use_net_plugin(const Path& plugin, EnvBuilder& builder) {
    if (has_own_plugin(builder.job(), plugin)) return false;
    const Value name = name_for_nccl(plugin);
    const Path directory = plugin.parent_path();
    builder.require(plugin);
    if (name) {
        builder.set_overridable(net_plugin_variable, *name);
    } else {
        builder.set(net_plugin_variable, std::nullopt);  // A module's would lead to another file.
    }
    if (is_system_library_directory(directory)) return true;
    // Its directory may hold common libraries too, so it goes ahead of nothing but another plugin of that name.
    Strings list = builder.entries("LD_LIBRARY_PATH");
    const auto place =
        std::find_if(list.begin(), list.end(), [&](const Path& entry) { return is_file(entry / plugin.filename()); });
    if (place == list.end() || !same_file(*place, directory)) list.insert(place, directory);
    builder.set("LD_LIBRARY_PATH", list_of(list));
    return true;
}

bool has_several_nodes(const Environment& job) {
    const auto is_over_one = [&](const char* name) { return parse_number(text_of(job, name)) > 1; };
    return is_over_one("SLURM_JOB_NUM_NODES") || is_over_one("SLURM_HET_SIZE") ||
           expand_hostlist(text_of(job, "SLURM_JOB_NODELIST")).size() > 1;
}

void keep_net_plugin_findable(const ActiveProfile& active, Environment& job) {
    const Path plugin = active.net_plugin;
    if (plugin.empty() || !has_several_nodes(job) || is_system_library_directory(plugin.parent_path())) return;
    Strings list = entries_of(job, "LD_LIBRARY_PATH");
    if (has_any(list, [&](const Path& entry) { return is_file(entry / plugin.filename()); })) return;
    list.push_back(plugin.parent_path());
    assign(job, "LD_LIBRARY_PATH", list_of(list));
}

bool require_network(const std::string& name, EnvBuilder& builder) {
    const std::string own = text_of(builder.job(), network_variable);
    if (!has_several_nodes(builder.job()) || !(own.empty() || equal_ignoring_case(own, name))) return false;
    builder.set_overridable(network_variable, name);
    return true;
}

bool is_network_required(const ActiveProfile& active, const Environment& job) {
    return !active.required_network.empty() && lookup(job, network_variable) == active.required_network;
}

void check_required_network(const ActiveProfile& active, const Environment& job) {
    if (active.net_plugin.empty() || !is_network_required(active, job)) return;
    // The model of the loader needs libelf, which does not belong inside Slurm.
    const Outcome outcome =
        run({{install_tree().command, "net-plugin", "--", active.net_plugin, text_of(job, "LD_LIBRARY_PATH")},
             {},
             default_file_timeout});
    if (outcome.succeeded()) return;
    fail(
        "jobs of several nodes must use the network {}, but NCCL's plugin cannot load: {}; tell the admin, or set "
        "NCCL_NET=Socket to run over TCP",
        quote(active.required_network),
        outcome.output.empty() ? "the check of it " + outcome.describe() : excerpt(outcome.output, 1000));
}

}  // namespace gpuenv
