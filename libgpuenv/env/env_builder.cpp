#include "env/env_builder.hpp"

namespace gpuenv {

void EnvBuilder::set(const std::string& name, const Value& value) {
    if (lookup(now_, name) == value) return;
    assign(now_, name, value);
    Strings& origins = origins_[name];
    push_unique(origins, origin_);
}

void EnvBuilder::set_overridable(const std::string& name, const std::string& value) {
    set(name, value);
    overridable_.push_back(name);
}

void EnvBuilder::apply(const Patch& patch, const Notices& notices) {
    notices_.insert(notices_.end(), notices.begin(), notices.end());
    for (const auto& [name, value] : patch) set(name, value);
}

Strings EnvBuilder::entries(const std::string& name) const {
    return entries_of(now_, name);
}

void EnvBuilder::prepend(const std::string& name, const std::string& entry) {
    if (entry.empty()) return;  // An empty entry means the current directory.
    Strings list = entries(name);
    std::erase(list, entry);
    list.insert(list.begin(), entry);
    set(name, join(list, ":"));
}

void EnvBuilder::append(const std::string& name, const std::string& entry) {
    Strings list = entries(name);
    if (entry.empty() || contains(list, entry)) return;
    list.push_back(entry);
    set(name, join(list, ":"));
}

void EnvBuilder::remove(const std::string& name, const std::string& entry) {
    Strings list = entries(name);
    if (std::erase(list, entry) > 0) set(name, list_of(list));
}

}  // namespace gpuenv
