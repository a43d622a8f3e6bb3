#include "explain/findings.hpp"

#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

Json finding_json(const Sign& sign, const char* severity, const Surroundings& surroundings) {
    const auto& [task, rank, named_node] = sign.speaker;
    const Strings nodes = expand_hostlist(surroundings.job ? surroundings.job->nodes : "");
    return {{"id", sign.problem->id},
            {"severity", severity},
            {"message", sign.problem->message},
            {"fix", sign.problem->fix},
            {"blame", blame_name(sign.problem->blame)},
            {"line", sign.line},
            {"line_number", sign.line_number == 0 ? Json() : Json(sign.line_number)},
            {"file", or_null(sign.file)},
            {"count", sign.count},
            {"rank", or_null(rank ? rank : task)},
            {"node", or_null(nodes.size() == 1 ? nodes.front() : named_node)},
            {"confirmed", false}};
}

}  // namespace

Json findings_json(const Verdict& verdict, const Confirmation& confirmation, const Surroundings& surroundings) {
    Json findings = Json::array();
    if (verdict.cause) {
        findings.push_back(finding_json(*verdict.cause, "error", surroundings));
        findings[0]["confirmed"] = confirmation.is_confirmed;
        if (!confirmation.fix.empty()) findings[0]["fix"] = confirmation.fix;
    }
    for (const Sign& sign : verdict.warnings) findings.push_back(finding_json(sign, "warning", surroundings));
    for (const Sign& sign : verdict.consequences) {
        findings.push_back(finding_json(sign, "note", surroundings));
        findings.back()["fix"] = "";
    }
    return findings;
}

}  // namespace gpuenv::explain
