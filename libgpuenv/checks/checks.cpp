#include "checks/checks.hpp"

namespace gpuenv {

static_assert(
    [] {
        std::string_view rest = optional_check_ids;
        for (const auto& check : all_checks) {
            if (check.policy.essential) continue;
            if (rest.substr(0, rest.find(' ')) != check.id) return false;
            rest.remove_prefix(std::min(check.id.size() + 1, rest.size()));
        }
        return rest.empty();
    }(),
    "optional_check_ids must list the checks that are not essential, in the table's order");

const Check* find_check(std::string_view id) {
    return find_first(all_checks, [&](const Check& check) { return check.id == id; });
}

}  // namespace gpuenv
