#pragma once

#include <cstdint>
#include <string>

#include "base/json.hpp"

namespace gpuenv {

/// Seconds since 1970.
using UnixTime = std::int64_t;

inline constexpr UnixTime one_minute = 60;
inline constexpr UnixTime one_hour = 60 * one_minute;
inline constexpr UnixTime one_day = 24 * one_hour;

/// "2026-03-01T14:05:09Z"
std::string utc_time(UnixTime time);
/// Null for 0.
Json utc_time_or_null(UnixTime time);
/// "2026-03-01"
std::string utc_date(UnixTime time);

}  // namespace gpuenv
