#include "env/list_variables.hpp"

namespace gpuenv {

bool is_search_path(std::string_view name) {
    return (name.ends_with("PATH") && name != "CUDA_PATH") || name == "LD_PRELOAD";
}

bool is_flag_list(std::string_view name) {
    return name.ends_with("FLAGS");
}

Strings entries_of(const Value& list) {
    return split(list.value_or(""), ':');
}

Strings entries_of(const Environment& environment, std::string_view name) {
    return entries_of(lookup(environment, name));
}

Value list_of(const Strings& entries) {
    return entries.empty() ? Value() : join(entries, ":");
}

}  // namespace gpuenv
