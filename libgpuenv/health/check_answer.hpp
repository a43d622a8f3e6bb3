#pragma once

#include <atomic>

#include "base/json.hpp"
#include "health/check_request.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

/// What the caller of a check gets.
struct CheckAnswer {
    Exit status = Exit::unchecked;
    TextMap reports{};               ///< By format. They are empty on a task whose leader reports for it.
    std::vector<TextMap> results{};  ///< The fields of each, by name.
};

/// `more` has further fields for the JSON report.
CheckAnswer answer_from(const Report& report, const Json& more = Json::object());

/// Has `gpuenv check-worker` do the check. So the library and the command check alike, and the caller's process gets no
/// thread, no port and no wait for a hung file. Throws the worker's error, and also if `is_cancelled` is set.
CheckAnswer ask_check_worker(const CheckRequest& request, const std::atomic<bool>& is_cancelled);

/// The worker's side. It writes one line for each line of `text`, because a large step's report has many megabytes.
void send_to_caller(const std::string& kind, std::string_view text);
void send_to_caller(const CheckAnswer& answer);

}  // namespace gpuenv::health
