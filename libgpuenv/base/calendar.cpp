#include "base/calendar.hpp"

#include <fmt/chrono.h>

namespace gpuenv {

std::string utc_time(UnixTime time) {
    return fmt::format("{:%FT%TZ}", fmt::gmtime(time));
}

Json utc_time_or_null(UnixTime time) {
    return time == 0 ? Json() : Json(utc_time(time));
}

std::string utc_date(UnixTime time) {
    return fmt::format("{:%F}", fmt::gmtime(time));
}

}  // namespace gpuenv
