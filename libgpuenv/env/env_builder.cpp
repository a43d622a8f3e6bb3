#include "env/draft.hpp"

namespace gpuenv {

void Draft::set(const std::string& name, const Value& value) {
    if (lookup(now_, name) == value) return;
    assign(now_, name, value);
    Strings& origins = origins_[name];
    if (!contains(origins, origin_)) origins.push_back(origin_);
}

void Draft::suggest(const std::string& name, const std::string& value) {
    set(name, value);
    suggested_.push_back(name);
}

void Draft::apply(const Patch& patch, const Notices& notices) {
    notices_.insert(notices_.end(), notices.begin(), notices.end());
    for (const auto& [name, value] : patch) set(name, value);
}

Strings Draft::entries(const std::string& name) const {
    return entries_of(now_, name);
}

void Draft::prepend(const std::string& name, const std::string& entry) {
    if (entry.empty()) return;  // An empty entry means the current folder.
    Strings list = entries(name);
    std::erase(list, entry);
    list.insert(list.begin(), entry);
    set(name, join(list, ":"));
}

void Draft::append(const std::string& name, const std::string& entry) {
    Strings list = entries(name);
    if (entry.empty() || contains(list, entry)) return;
    list.push_back(entry);
    set(name, join(list, ":"));
}

void Draft::remove(const std::string& name, const std::string& entry) {
    Strings list = entries(name);
    if (std::erase(list, entry) > 0) set(name, list_of(list));
}

}  // namespace gpuenv
