#include "health/protocol.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "config/checks.hpp"

namespace gpuenv {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Numbering, minors, sorting)
}  // namespace gpuenv

namespace gpuenv::health {

// An unknown name reads as the first of each list, so that one is never "passed".
NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::skipped, "skipped"},
                                      {Status::passed, "passed"},
                                      {Status::warned, "warned"},
                                      {Status::failed, "failed"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Event::Kind, {{Event::Kind::progress, "progress"},
                                           {Event::Kind::gpu, "gpu"},
                                           {Event::Kind::begin, "begin"},
                                           {Event::Kind::result, "result"},
                                           {Event::Kind::done, "done"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, label, uuid, name, bus, deferred, arch, driver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, check, gpu, status, message, measures, peer, seconds, fault)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeRequest, scope, gpus, numbering, gpus_expected, at_least, checks, library_path,
                                   nccl, stress_seconds, private_network, caller, rank, ranks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, kind, gpu, result)

std::string Gpu::title() const {
    constexpr std::size_t short_uuid = 12;
    return uuid.empty() ? "GPU " + label : fmt::format("GPU {} ({})", label, uuid.substr(0, short_uuid));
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
        const bool about_check = event.kind != Event::Kind::gpu && event.kind != Event::Kind::done;
        if (about_check && find_check(event.result.check) == nullptr) return std::nullopt;
        return event;
    } catch (const nlohmann::json::exception&) {
        return std::nullopt;
    }
}

}  // namespace gpuenv::health
