#include "auto/shown_profile.hpp"
#include "command.hpp"
#include "config/listed_kinds.hpp"
#include "env/environment.hpp"

namespace gpuenv::cli {
namespace {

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

std::string change_line(const Json& change) {
    return fmt::format("  {}  [{}]", assignment(change), join(change["rules"], ", "));
}

/// Only what differs from `shown`, which is printed above it.
void print_kind(const Json& kind, const Json& shown) {
    fmt::print("\nFor {}\n", listed_kind_text(kind));
    const auto added = [&](const char* key) {
        std::vector<Json> items(kind[key].begin(), kind[key].end());
        std::erase_if(items, [&](const Json& item) { return contains(shown[key], item); });
        return items;
    };
    Strings lines;
    for (const Json& setting : added("settings"))
        lines.push_back(fmt::format("  {}  {}  [{}]", setting.value("key", ""), setting.value("value", ""),
                                    setting.value("rule", "")));
    for (const Json& change : added("changes")) lines.push_back(change_line(change));
    for (const Json& change : shown["changes"]) {
        if (kind["error"].is_null() &&
            !has_any(kind["changes"], [&](const Json& own) { return own["name"] == change["name"]; }))
            lines.push_back(fmt::format("  {} is not changed", change.value("name", "")));
    }
    for (const Json& notice : added("notices")) lines.push_back(fmt::format("  {}", notice.get<std::string>()));
    if (!kind["available"]) {
        lines.push_back(fmt::format("  These nodes do not have it: {}", kind.value("error", "")));
    } else if (!kind["error"].is_null()) {
        const bool is_in_tree = !kind["tree"].is_null() && !kind.contains("unchecked");
        lines.push_back(
            fmt::format("  It cannot be {} {}{}", kind.contains("unchecked") ? "tried" : "applied",
                        is_in_tree ? "with the module tree " + kind.value("tree", "") : "on this machine",
                        kind["error"] == shown["error"] ? ", for the reason above" : ": " + kind.value("error", "")));
    } else if (!shown["error"].is_null() && !kind["tree"].is_null()) {
        lines.insert(lines.begin(), "  It can be applied with the module tree " + kind.value("tree", ""));
    }
    for (const std::string& line : lines.empty() ? Strings{"  The same as above"} : lines) print_line(line);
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
    for (const Json& change : shown["changes"]) print_line(change_line(change));
    if (!shown["functions"].empty()) {
        fmt::print("\nFunctions, for bash\n");
        print_line("  " + join(shown["functions"], " "));
    }
    if (!shown["notices"].empty()) fmt::print("\nNotices\n");
    for (const Json& notice : shown["notices"]) print_line("  " + notice.get<std::string>());
    if (shown["error"].is_null()) return;
    if (shown.contains("unchecked")) {
        fmt::print("\nIt cannot be tried on this machine, but the nodes may have other modules\n");
    } else {
        fmt::print("\nIt cannot be applied {}\n",
                   status == Exit::unchecked ? "without your own scripts" : "on this machine");
    }
    print_line("  " + shown["error"].get<std::string>());
    for (const Json& tree : shown.value("loads_in_trees", Json::array()))
        print_line("  Its modules load from the tree " + tree.get<std::string>());
}

void show(Invocation& invocation) {
    const Environment& environment = invocation.environment;
    const auto [shown, status] = show_profile(for_question(invocation.config(), invocation.partition, environment),
                                              invocation.name, invocation.current_partition(), environment);
    invocation.status = status;
    if (invocation.json) return print_json(shown);
    print_shown(shown, invocation.status);
    for (const Json& kind : shown.value("kinds", Json::array())) print_kind(kind, shown);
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
