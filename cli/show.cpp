#include "command.hpp"
#include "config/catalog.hpp"
#include "config/listing.hpp"
#include "env/environment.hpp"
#include "env/shell_code.hpp"
#include "env/variables.h"
#include "launch/activation.hpp"
#include "launch/frozen_project.hpp"
#include "profile/modules/modules.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv::cli {
namespace {

/// What the profile comes to on this machine.
Json changes_of(const Activation& activation, const Environment& before) {
    Json changes = Json::array();
    for (const auto& [name, rules] : activation.origins) {
        const auto change = activation.patch.find(name);
        const bool bookkeeping = name != "LOADEDMODULES" && (is_module_bookkeeping(name) || !is_identifier(name) ||
                                                             name == unexported_functions_variable);
        if (change == activation.patch.end() || bookkeeping) continue;
        changes.push_back({{"name", name},
                           {"value", or_null(change->second)},
                           {"was", or_null(lookup(before, name))},
                           {"rules", rules}});
    }
    return changes;
}

/// The bash functions that the profile's modules define.
Strings functions_of(const Activation& activation) {
    Strings functions = functions_defined_by(text_of(patched({}, activation.patch), unexported_functions_variable));
    for (const auto& [name, value] : activation.patch) {
        const Value function = exported_function(name);
        if (function && value && activation.origins.contains(name) && !is_module_bookkeeping(name))
            functions.push_back(*function);
    }
    return functions;
}

/// "PATH=/opt/cuda/bin:$PATH", where the old value is still there whole.
std::string assignment(const Json& change) {
    const std::string name = change["name"];
    if (change["value"].is_null()) return "unset " + name;
    std::string value = change["value"];
    const std::string was = change["was"].is_null() ? "" : change["was"];
    const std::size_t start =
        is_search_path(name) && !was.empty() ? (":" + value + ":").find(":" + was + ":") : std::string::npos;
    if (start != std::string::npos) value.replace(start, was.size(), "$" + name);
    return name + "=" + value;
}

void print_shown(const Json& shown, Exit status) {
    const std::string description = shown["description"];
    print_line(shown["name"].get<std::string>() + (description.empty() ? "" : ": " + description));
    if (!shown["settings"].empty()) fmt::print("\nSettings\n");
    std::vector<Strings> rows;
    for (const Json& setting : shown["settings"]) {
        rows.push_back(
            {"", setting["key"], fmt::format("{}  [{}]", setting.value("value", ""), setting.value("rule", ""))});
    }
    print_table(rows);
    if (!shown["changes"].empty()) fmt::print("\nChanges on this machine\n");
    for (const Json& change : shown["changes"]) {
        print_line(fmt::format("  {}  [{}]", assignment(change), join(change["rules"], ", ")));
    }
    if (!shown["functions"].empty()) {
        fmt::print("\nFunctions, for bash\n");
        print_line("  " + join(shown["functions"], " "));
    }
    if (!shown["notices"].empty()) fmt::print("\nNotices\n");
    for (const Json& notice : shown["notices"]) print_line("  " + notice.get<std::string>());
    if (shown["error"].is_null()) return;
    fmt::print("\nIt cannot be applied {}\n",
               status == Exit::unchecked ? "without your own scripts" : "on this machine");
    print_line("  " + shown["error"].get<std::string>());
}

void show(Invocation& invocation) {
    Config site = invocation.config();
    const TakenName taken = take_name(invocation.name, Reader::command, invocation.environment, [&] { return site; });
    const Config config = with_frozen_project(site, taken.name, patched(invocation.environment, taken.patch));
    const std::string partition = invocation.current_partition();
    const Profile profile = select_profile(config, taken.name, partition);
    Json shown{
        {"name", profile.name},       {"description", taken.description.value_or(profile.description.value_or(""))},
        {"partition", partition},     {"settings", settings_json(settings_of(profile))},
        {"changes", Json::array()},   {"notices", Json::array()},
        {"functions", Json::array()}, {"error", nullptr}};
    const ReadOnly read_only(site);
    try {
        const Environment bare = bare_environment(invocation.environment);
        const Activation activation = activate(config, {profile.name, partition}, bare);
        shown["changes"] = changes_of(activation, bare);
        shown["functions"] = functions_of(activation);
        for (const Notice& notice : activation.notices) shown["notices"].push_back(notice.text);
    } catch (const Error& error) {
        shown["error"] = error.what();
        invocation.status = Exit::problem;
    }
    if (!read_only.left_out().empty()) {
        shown["notices"].push_back(not_run_text(read_only.left_out()) + "; to see all changes, use `gpuenv env`");
        if (invocation.status == Exit::problem) invocation.status = Exit::unchecked;
    }
    invocation.json ? print_json(shown) : print_shown(shown, invocation.status);
}

}  // namespace

void add_show(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "show", "Show what a profile changes, and the rule behind each change",
                                    {"gpuenv show cu124 --partition gpu"});
    command.add_option("NAME", invocation.name, "A profile, or ./FILE.json")->required();
    add_partition_option(command, invocation);
    add_json_flag(command, invocation);
    command.callback([&] { show(invocation); });
}

}  // namespace gpuenv::cli
