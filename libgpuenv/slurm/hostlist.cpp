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

/// A name up to the digits at its end.
std::string stem_of(const std::string& name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

/// "01-03,7" for numbers as they are written in names.
std::string ranges_of(const Strings& numbers) {
    const auto after = [](const std::string& number) {
        return fmt::format("{:0{}}", parse_number(number).value_or(0) + 1L, number.size());
    };
    Strings ranges;
    for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == after(numbers[last])) ++last;
        ranges.push_back(first == last ? numbers[first] : numbers[first] + "-" + numbers[last]);
    }
    return join(ranges, ",");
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

std::string compress_hostlist(const Strings& names) {
    Strings pieces;
    for (auto name = names.begin(); name != names.end();) {
        const std::string stem = stem_of(*name);
        Strings numbers;
        for (auto next = name; next != names.end() && stem_of(*next) == stem && parse_number(next->substr(stem.size()));
             ++next)
            numbers.push_back(next->substr(stem.size()));
        pieces.push_back(numbers.size() < 2 ? *name : fmt::format("{}[{}]", stem, ranges_of(numbers)));
        name += std::max<std::ptrdiff_t>(std::ssize(numbers), 1);
    }
    return join(pieces, ",");
}

std::vector<int> expand_task_counts(std::string_view list) {
    std::vector<int> counts;
    for (const std::string& piece : split(list, ',')) {
        const Strings parts = words(piece, "(x)");
        const int tasks = parts.empty() ? 0 : parse_number(parts.front()).value_or(0);
        const int nodes = parts.size() == 2 ? parse_number(parts.back()).value_or(0) : 1;
        if (tasks == 0 || nodes == 0 || parts.size() > 2 || counts.size() + nodes > hostlist_limit) return {};
        counts.insert(counts.end(), nodes, tasks);
    }
    return counts;
}

}  // namespace gpuenv
