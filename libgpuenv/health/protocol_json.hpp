#pragma once

// How GPUs and results travel between gpuenv's own processes. What users get is in report_formats.cpp.

#include "base/json.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

// An unknown name reads as the first of the list, so that it is never "passed".
NLOHMANN_JSON_SERIALIZE_ENUM(Status, {{Status::skipped, "skipped"},
                                      {Status::passed, "passed"},
                                      {Status::warned, "warned"},
                                      {Status::failed, "failed"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, label, uuid, name, bus, deferred, arch, driver, serial, part_number, vbios)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NcclGroup, first_rank, ranks, id, extra_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subject, gpu, peer, port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NcclSoftware, description, file_stamp)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, check, subject, status, message, measures, cause, seconds, software, started)

}  // namespace gpuenv::health
