#include "base/message.hpp"
#include "command.hpp"
#include "config/listing.hpp"

namespace gpuenv::cli {
namespace {

void list(const Invocation& invocation) {
    const Config config = invocation.config();
    const auto profiles = list_profiles(config, invocation.partition);
    if (const Value warning = broken_rules_warning(config); warning && invocation.partition.empty()) tell(*warning);
    if (!invocation.json) {
        fmt::print("{}", format_listing(profiles));
        return;
    }
    Json entries = Json::array();
    for (const auto& [profile, default_in, only_in, problem] : profiles) {
        entries.push_back({{"name", profile.name},
                           {"description", profile.description.value_or("")},
                           {"aliases", profile.aliases},
                           {"deprecated", or_null(profile.deprecated)},
                           {"default_in", default_in},
                           {"only_in", only_in},
                           {"problem", or_null(problem)}});
    }
    print_json({{"profiles", entries}});
}

}  // namespace

void add_list(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "list", "List the profiles", {"gpuenv list", "gpuenv list --partition gpu"});
    add_partition_option(command, invocation);
    add_json_flag(command, invocation);
    command.callback([&] { list(invocation); });
}

}  // namespace gpuenv::cli
