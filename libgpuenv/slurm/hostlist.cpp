#include "slurm/hostlist.hpp"

#include <fmt/format.h>

#include <utility>

namespace gpuenv {
namespace {

constexpr std::size_t hostlist_limit = 65536;

void expand_name(const std::string& head, std::string_view tail, Strings& names) {
    const std::size_t open = tail.find('[');
    const std::size_t close = tail.find(']', open);
    if (close == std::string_view::npos) return names.push_back(head + std::string(tail));
    for (const std::string& range : split(tail.substr(open + 1, close - open - 1), ',')) {
        const Strings ends = split(range, '-');
        const auto first = ends.empty() ? std::nullopt : parse_number(ends.front());
        const auto last = ends.empty() ? std::nullopt : parse_number(ends.back());
        for (long n = first.value_or(0); first && n <= last && names.size() < hostlist_limit; ++n) {
            const std::size_t before = names.size();
            expand_name(fmt::format("{}{}{:0{}}", head, tail.substr(0, open), n, ends.front().size()),
                        tail.substr(close + 1), names);
            if (names.size() == before) return;  // A later range is malformed, and would be for every number.
        }
    }
}

}  // namespace

Strings expand_hostlist(std::string_view list) {
    Strings names;
    std::string name;
    for (const std::string& piece : split(list, ',')) {
        name += piece;
        if (std::count(name.begin(), name.end(), '[') > std::count(name.begin(), name.end(), ']')) {
            name += ',';
        } else if (!name.empty()) {
            expand_name("", std::exchange(name, ""), names);
        }
    }
    return names;
}

}  // namespace gpuenv
