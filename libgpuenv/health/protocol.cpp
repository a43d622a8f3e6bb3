#include "health/protocol.hpp"

#include <fmt/format.h>

#include "checks/checks.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GresDevice, kind, minor, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Numbering, order, devices, slices_come_last, doubt)
}  // namespace gpuenv

namespace gpuenv::health {

NLOHMANN_JSON_SERIALIZE_ENUM(Event::Kind, {{Event::Kind::progress, "progress"},
                                           {Event::Kind::gpu, "gpu"},
                                           {Event::Kind::board, "board"},
                                           {Event::Kind::inventory, "inventory"},
                                           {Event::Kind::nccl_id, "nccl_id"},
                                           {Event::Kind::begin, "begin"},
                                           {Event::Kind::crash, "crash"},
                                           {Event::Kind::result, "result"},
                                           {Event::Kind::done, "done"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeRequest, scope, gpus, chosen, numbering, gpus_expected, at_least, checks,
                                   library_path, nccl, stress_seconds, isolates_nccl, peers_need_nvlink, caller, group,
                                   starts_cuda, nccl_passed_alone)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, kind, gpu, result, phase, uuids, nccl_id)

std::string Gpu::title() const {
    constexpr std::size_t short_uuid = 12;
    return uuid.empty() ? "GPU " + label : fmt::format("GPU {} ({})", label, uuid.substr(0, short_uuid));
}

ProbeRequest ProbeRequest::narrowed_to(std::vector<Gpu> listed_gpus, Strings wanted_checks) const {
    ProbeRequest request = *this;
    request.scope = Scope::listed;
    request.gpus = std::move(listed_gpus);
    request.checks = std::move(wanted_checks);
    return request;
}

bool ProbeRequest::needs_context() const {
    return has_any(checks, [](const std::string& id) { return find_check(id)->level > Level::passive; });
}

std::string status_name(Status status) {
    return nlohmann::json(status);
}

std::string encode(const ProbeRequest& request) {
    return json_text(nlohmann::json(request)) + "\n";
}

ProbeRequest decode_request(std::string_view text) {
    return nlohmann::json::parse(text);
}

std::string encode(const Event& event) {
    return json_text(nlohmann::json(event)) + "\n";
}

std::optional<Event> decode_event(std::string_view line) {
    try {
        Event event = nlohmann::json::parse(line);
        const bool about_check = !contains(std::array{Event::Kind::gpu, Event::Kind::board, Event::Kind::inventory,
                                                      Event::Kind::nccl_id, Event::Kind::done},
                                           event.kind);
        if (about_check && find_check(event.result.check) == nullptr) return std::nullopt;
        return event;
    } catch (const nlohmann::json::exception&) {
        return std::nullopt;
    }
}

}  // namespace gpuenv::health
