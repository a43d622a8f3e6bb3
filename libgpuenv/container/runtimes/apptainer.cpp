#include "container/runtimes/runtimes.hpp"

#include <fmt/format.h>

#include "base/install_tree.hpp"
#include "container/runtimes/apptainer_call.hpp"
#include "container/runtimes/container_libraries.hpp"
#include "env/search_paths.hpp"
#include "env/variables.h"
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

/// The runtime's own config.
class RuntimeConfig {
public:
    RuntimeConfig(const Path& runtime, const Strings& arguments, const Environment& job)
        : is_apptainer_(resolved(runtime).filename() == "apptainer"),
          file_(config_named(arguments, job, is_apptainer_).value_or(installed_with(resolved(runtime)))) {
        for (const std::string& line : split(read_if_possible(file_), '\n'))
            lines_.push_back(join(words(line, " \t\r="), " "));
    }

    [[nodiscard]] OciMode oci_mode() const {
        if (is_apptainer_) return OciMode::unknown_to_runtime;
        return contains(lines_, "oci mode yes") ? OciMode::on : OciMode::off;
    }

    /// Why no bind can make its own mount point in this call. The runtime would then stop, or ignore the bind.
    [[nodiscard]] Value mount_ban(const ApptainerCall& call) const {
        if (call.is_writable) return "nothing can be mounted in a --writable one";
        if (contains(lines_, "user bind control no")) return file_.native() + " has \"user bind control = no\"";
        if (!call.is_oci && contains(lines_, "enable overlay no") && contains(lines_, "enable underlay no"))
            return file_.native() + " enables neither overlay nor underlay";
        return std::nullopt;
    }

private:
    /// Under its install prefix, or else in /etc.
    static Path installed_with(const Path& program) {
        const Path file = "etc" / program.filename() / (program.filename().native() + ".conf");
        const Path under_prefix = program.parent_path().parent_path() / file;
        return is_file(under_prefix) ? under_prefix : "/" / file;
    }

    bool is_apptainer_;
    Path file_;
    Strings lines_;
};

/// The profile's settings for the plugin and for libfabric. Some networks hang without them.
Environment plugin_settings(const Environment& job, const Environment& inside) {
    Environment settings;
    const ActiveProfile active = read_active_profile(job).value_or(ActiveProfile());
    for (const auto& [name, change] : active.changes) {
        const Value value = lookup(inside, name);
        // Apptainer gives these to a shell.
        const bool is_safe = value && value->find_first_of("\"$`\\") == std::string::npos;
        if (is_safe && (name.starts_with("FI_") || name.starts_with("OFI_NCCL_"))) settings[name] = *value;
    }
    return settings;
}

/// Commas and colons divide a bind, and Apptainer gives the variables to a shell.
void leave_what_cannot_be_named(ContainerLibraries& brought, NetworkNeed need) {
    const auto is_odd = [](const Path& path) { return path.native().find_first_of(",:\"$`\\") != std::string::npos; };
    const auto has_odd_path = [&](const NamedLibrary& library) { return is_odd(library.file) || is_odd(library.name); };
    std::erase_if(brought.optional, has_odd_path);
    if (const NamedLibrary* odd = find_first(brought.network, has_odd_path)) {
        do_without_network(need, "Apptainer cannot bind a path such as " + quote(odd->file.native()));
        brought.network.clear();
    }
    if (is_odd(resolved(brought.nccl))) brought.nccl.clear();
}

/// The script takes all from itself to the preload library for gpuenv's own. OCI mode would skip it, or give it to
/// the image's own shell.
std::string bind_option(const ContainerLibraries& brought, bool is_oci) {
    const Mount first = is_oci ? Mount{install_tree().container_preload_list, preload_list_inside}
                               : Mount{install_tree().container_script, script_inside};
    std::string option = fmt::format("--bind={}:{}:ro", first.source.native(), first.target.native());
    for (const auto& [source, target] : brought.mounts())
        option += fmt::format(",{}:{}:ro", source.native(), target.native());
    return option;
}

/// The variables that the runtime passes in, under the names that they have there.
Environment as_seen_inside(const Environment& outside, const ApptainerCall& call) {
    Environment inside = call.cleans_environment ? Environment() : outside;
    std::erase_if(inside, [](const auto& variable) {
        return variable.first.starts_with("APPTAINER") || variable.first.starts_with("SINGULARITY");
    });
    for (const std::string_view prefix : {"SINGULARITYENV_", "APPTAINERENV_"}) {
        for (const auto& [name, value] : outside) {
            if (name.starts_with(prefix) && name != prefix) inside[name.substr(prefix.size())] = value;
        }
    }
    for (const char* list : {"PATH", "LD_LIBRARY_PATH"}) inside.erase(list);
    return inside;
}

/// The split's own undo state would bring in what is only for the runtime, such as a registry's password.
void note_what_gets_in(const Environment& bare, const ApptainerCall& call, Environment& outside) {
    erase_active_profile(outside, settings_undo_variable);
    for (const auto& [name, value] : settings_undo(as_seen_inside(bare, call), as_seen_inside(outside, call))) {
        outside[name] = value;
        if (call.cleans_environment) outside["APPTAINERENV_" + name] = outside["SINGULARITYENV_" + name] = value;
    }
}

RuntimeStart with_libraries(RuntimeStart start, ContainerOffer offer, const ApptainerCall& call,
                            const RuntimeConfig& config, const Environment& job) {
    const auto pass_in = [&](const std::string& name, const std::string& value) {
        for (const char* prefix : {"APPTAINERENV_", "SINGULARITYENV_"}) start.environment.emplace(prefix + name, value);
    };
    if (call.names_network) offer.required_network.clear();
    const NetworkNeed need = network_need(offer, job);
    if (call.cleans_environment) {
        // The user wants nothing of the host's. A job of several nodes still needs the network.
        offer.nccl.clear();
        if (!has_several_nodes(job)) offer.net_plugin.clear();
        if (!offer.required_network.empty()) pass_in(network_variable, offer.required_network);
    }
    // In OCI mode nothing checks the image first, so only a job that needs the plugin gets it.
    if (call.is_oci && !has_several_nodes(job)) offer.net_plugin.clear();
    if (offer.is_empty()) return start;
    if (const Value cause = config.mount_ban(call)) {
        // A script may prepare an image like this before it starts the step that needs the network.
        const bool is_preparing = parse_number(text_of(job, "SLURM_STEP_NUM_NODES")) < 2;
        do_without_network(is_preparing ? std::min(need, NetworkNeed::wanted) : need, *cause);
        return start;
    }
    ContainerLibraries brought = libraries_for(offer, need);
    leave_what_cannot_be_named(brought, need);
    if (brought.is_empty()) return start;

    for (const auto& [name, value] : brought.variables()) pass_in(name, value);
    if (call.cleans_environment) {
        for (const auto& [name, value] : plugin_settings(job, start.environment)) pass_in(name, value);
    }
    if (!call.is_oci) {
        pass_in(net_need_variable, need == NetworkNeed::required ? "required"
                                   : need == NetworkNeed::wanted ? "wanted"
                                                                 : "none");
    }
    if (!call.joins_instance) {
        start.arguments.insert(start.arguments.begin() + static_cast<long>(call.first_option),
                               bind_option(brought, call.is_oci));
    }
    return start;
}

}  // namespace

RuntimeStart start_for_apptainer(const Path& runtime, const Strings& arguments, const Environment& job) {
    auto [environment, offer, bare] = split_for_container(job);
    keep_what_runtime_needs(runtime, job, environment);
    RuntimeStart start{arguments, environment};
    // Charliecloud and Shifter get only the split. Their sites have their own ways to bring libraries in.
    if (runtime.filename() != "apptainer" && runtime.filename() != "singularity") return start;
    const RuntimeConfig config(runtime, arguments, job);
    const ApptainerCall call = read_call(arguments, job, config.oci_mode());
    if (call.starts_program) start = with_libraries(std::move(start), offer, call, config, job);
    note_what_gets_in(bare, call, start.environment);
    start.image = call.image;
    return start;
}

}  // namespace gpuenv::container
