#include "base/message.hpp"
#include "command.hpp"
#include "fleet/formats.hpp"

namespace gpuenv::cli {
namespace {

UnixTime allowed_silence(const Invocation& invocation) {
    const Value given = invocation.option("silent-after");
    if (!given) return fleet::default_silence;
    const auto hours = parse_positive(*given, 1e6);
    if (!hours) refuse("--silent-after takes a number of hours, and not {}", quote(*given));
    return static_cast<UnixTime>(*hours * one_hour);
}

void show_fleet(const Invocation& invocation) {
    const UnixTime silence = allowed_silence(invocation);
    const fleet::Fleet fleet = fleet::survey(invocation.config(), invocation.environment, silence);
    const Value page = invocation.option("html");
    if (page) {
        // Renaming a file over /dev/stdout, or over a link into the web server's directory, would destroy that.
        const Path file = resolved(*page);
        if (is_present(file) && !is_file(file))
            refuse("--html takes the name of a regular file, and not {}", quote(*page));
        replace_file(file, to_page(fleet));
    }
    if (invocation.json) return print_json(to_json(fleet));
    if (!page) {
        const fleet::FleetTable table = to_table(fleet);
        print_table(table.rows);
        for (const std::string& line : table.rest) print_line(line);
    }
    fmt::print("{}\n", summary(fleet));
    if (page) fmt::print("The page is in {}\n", printable(*page));
    for (const std::string& notice : fleet.notices) tell(notice);
}

}  // namespace

void add_fleet(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "fleet", "Show the health of every GPU node, problems first",
                                    {"gpuenv fleet", "gpuenv fleet --html fleet.html"});
    add_value_option(command, invocation, "html", "FILE", "Write one self-contained page, with a heat map and charts");
    add_value_option(command, invocation, "silent-after", "HOURS", "How old a node's report may be; the default is 24");
    add_json_flag(command, invocation);
    command.callback([&] { show_fleet(invocation); });
}

}  // namespace gpuenv::cli
