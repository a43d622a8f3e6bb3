#include "env/env_builder.hpp"

namespace gpuenv {

Strings lines_to_tell(const Notices& notices, const Environment& job) {
    const bool is_first_node = lookup(job, "SLURM_NODEID").value_or("0") == "0";
    Strings lines;
    for (const auto& [kind, text] : notices) {
        if (kind == Notice::Kind::about_node) {
            lines.push_back(from_node(text, job));
        } else if (is_first_node && kind != Notice::Kind::not_carried) {
            lines.push_back(text);
        }
    }
    return lines;
}

std::string from_node(const std::string& text, const Environment& job) {
    const Value node = lookup(job, "SLURMD_NODENAME");
    return node ? *node + ": " + text : text;
}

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
