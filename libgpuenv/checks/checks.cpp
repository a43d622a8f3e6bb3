#include "checks/checks.hpp"

namespace gpuenv {

static_assert(
    [] {
        const auto* listed = optional_check_ids.begin();
        for (const Check& check : all_checks) {
            if (!check.policy.essential && (listed == optional_check_ids.end() || *listed++ != check.id)) return false;
        }
        return listed == optional_check_ids.end();
    }(),
    "optional_check_ids must list the checks that are not essential, in the table's order");

const Check* find_check(std::string_view id) {
    return find_first(all_checks, [&](const Check& check) { return check.id == id; });
}

}  // namespace gpuenv
