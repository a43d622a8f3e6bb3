#include "explain/findings.hpp"

#include <fmt/format.h>

#include "explain/next_step.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::explain {
namespace {

std::string message_of(const Sign& sign) {
    if (!sign.place) return std::string(sign.problem->message);
    return fmt::format("{} Your code was at {}:{}.", sign.problem->message, sign.place->file, sign.place->line);
}

Json finding_json(const Sign& sign, const char* severity, const Verdict& verdict, const Surroundings& surroundings) {
    const auto& [task, rank, named_node] = sign.speaker;
    const Strings nodes = expand_hostlist(surroundings.job ? surroundings.job->nodes : "");
    return {{"id", sign.problem->id},
            {"severity", severity},
            {"message", message_of(sign)},
            {"fix", next_step(sign, verdict.forecast)},
            {"blame", blame_name(sign.problem->blame)},
            {"line", sign.line},
            {"line_number", sign.line_number == 0 ? Json() : Json(sign.line_number)},
            {"file", or_null(sign.file)},
            {"source_file", sign.place ? Json(sign.place->file) : Json()},
            {"source_line", sign.place ? Json(sign.place->line) : Json()},
            {"count", sign.count},
            {"rank", or_null(rank ? rank : task)},
            {"node", or_null(nodes.size() == 1 ? nodes.front() : named_node)},
            {"confirmed", false}};
}

}  // namespace

Json findings_json(const Verdict& verdict, const Confirmation& confirmation, const Surroundings& surroundings) {
    Json findings = Json::array();
    if (verdict.cause) {
        findings.push_back(finding_json(*verdict.cause, "error", verdict, surroundings));
        findings[0]["confirmed"] = confirmation.is_confirmed;
        if (!confirmation.fix.empty()) findings[0]["fix"] = confirmation.fix;
    }
    for (const Sign& sign : verdict.warnings) findings.push_back(finding_json(sign, "warning", verdict, surroundings));
    for (const Sign& sign : verdict.consequences) {
        findings.push_back(finding_json(sign, "note", verdict, surroundings));
        findings.back()["fix"] = "";
    }
    return findings;
}

}  // namespace gpuenv::explain
