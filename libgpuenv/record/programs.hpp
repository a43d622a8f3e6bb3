#pragma once

#include "record/record.hpp"

namespace gpuenv {

bool has_loaded_driver(const Program& program);
bool has_asked_for_driver(const Program& program);
/// Whether it only looks at the GPUs, as nvidia-smi does.
bool is_monitor(const Program& program);

/// The program that used the GPU, or that came closest to it. Of several, the last. Null if none was observed.
const Program* main_program(const JobRecord& record);

/// Whether the record has the software that this very job ran.
inline bool is_observed(const JobRecord& record) {
    return !record.is_of_sibling && main_program(record) != nullptr;
}

/// Adds a program, unless one that is there tells all that it does. Past the record's limits, the least telling go.
void add_program(const Program& program, JobRecord& record);

}  // namespace gpuenv
