#include "env/notice.hpp"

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

}  // namespace gpuenv
