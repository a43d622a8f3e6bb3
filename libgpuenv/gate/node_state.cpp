#include "gate/node_state.hpp"

#include "base/text.hpp"

namespace gpuenv::gate {
namespace {

std::string_view without_mark(std::string_view state) {
    return state.substr(0, state.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
}

}  // namespace

bool is_empty_state(std::string_view state) {
    return contains(Strings{"idle", "drained", "down", "fail", "maint", "reserved", "planned", "blocked"},
                    without_mark(state));
}

bool is_in_transition(std::string_view state) {
    return without_mark(state) == "reboot" || state.find_first_of("@^#%!") != std::string_view::npos;
}

bool is_out_of_service(std::string_view state, std::string_view reason) {
    // These two hide other flags.
    if (without_mark(state) == "reboot" || without_mark(state) == "maint") return reason != "none";
    return contains(Strings{"drained", "draining", "down", "fail", "failing", "inval"}, without_mark(state));
}

}  // namespace gpuenv::gate
