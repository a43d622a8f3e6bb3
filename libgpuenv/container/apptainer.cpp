#include "container/apptainer.hpp"

#include <fmt/format.h>

#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "container/apptainer_call.hpp"
#include "container/cargo.hpp"
#include "env/search_paths.hpp"
#include "profile/nccl_network.hpp"

namespace gpuenv::container {
namespace {

/// Apptainer runs this directory's scripts in name order, so this one sees all of the image's variables.
constexpr const char* script_inside = "/.singularity.d/env/99-zz-gpuenv.sh";

/// A runtime that one of the profile's modules brought needs their programs and libraries. It passes neither list on.
void keep_what_runtime_needs(const Path& runtime, const Environment& job, Environment& wanted) {
    const auto leads_to_it = [&](const Environment& environment) {
        return has_any(program_directories(environment),
                       [&](const Path& entry) { return same_file(entry, runtime.parent_path()); });
    };
    if (leads_to_it(wanted) || !leads_to_it(job)) return;
    for (const char* list : {"PATH", "LD_LIBRARY_PATH"}) assign(wanted, list, lookup(job, list));
}

/// Commas and colons divide a bind, and Apptainer gives the variables to a shell.
void leave_what_cannot_be_named(Cargo& cargo, NetworkNeed need) {
    const auto is_odd = [](const Path& path) { return path.native().find_first_of(",:\"$`\\") != std::string::npos; };
    const NamedLibrary* odd =
        find_first(cargo.network, [&](auto& library) { return is_odd(library.file) || is_odd(library.name); });
    if (odd != nullptr) {
        do_without_network(need, "Apptainer cannot bind a path such as " + quote(odd->file.native()));
        cargo.network.clear();
    }
    if (is_odd(resolved(cargo.nccl))) cargo.nccl.clear();
}

/// The script takes all from itself to the preload library for gpuenv's own.
std::string bind_option(const Cargo& cargo) {
    std::string option = fmt::format("--bind={}:{}:ro", installed_container_script().native(), script_inside);
    for (const auto& [source, target] : cargo.mounts())
        option += fmt::format(",{}:{}:ro", source.native(), target.native());
    return option;
}

}  // namespace

RuntimeStart start_for_apptainer(const Path& runtime, const Strings& arguments, const Environment& job) {
    auto [environment, offer] = split_for_container(job);
    keep_what_runtime_needs(runtime, job, environment);
    RuntimeStart start{arguments, environment};
    const ApptainerCall call = read_call(arguments, job);
    if (!call.starts_program) return start;

    const auto pass_in = [&](const std::string& name, const std::string& value) {
        for (const char* prefix : {"APPTAINERENV_", "SINGULARITYENV_"}) start.environment.emplace(prefix + name, value);
    };
    const NetworkNeed need = network_need(offer, job);
    if (call.cleans_environment) {
        // The user wants nothing of the host's. A job of several nodes still needs the network.
        offer.nccl.clear();
        if (!has_several_nodes(job)) offer.net_plugin.clear();
        if (!offer.required_network.empty() && !environment.contains("APPTAINERENV_NCCL_NET"))
            pass_in(network_variable, offer.required_network);
    }
    if (call.is_writable) {
        if (need != NetworkNeed::none)
            tell("warning: NCCL's network plugin cannot be mounted in a --writable container");
        return start;
    }
    Cargo cargo = cargo_for(offer, need);
    leave_what_cannot_be_named(cargo, need);
    if (cargo.is_empty()) return start;

    for (const auto& [name, value] : cargo.variables()) pass_in(name, value);
    pass_in("GPUENV_NET_NEED", need == NetworkNeed::required ? "required"
                               : need == NetworkNeed::wanted ? "wanted"
                                                             : "none");
    if (!call.joins_instance)
        start.arguments.insert(start.arguments.begin() + static_cast<long>(call.first_option), bind_option(cargo));
    return start;
}

}  // namespace gpuenv::container
