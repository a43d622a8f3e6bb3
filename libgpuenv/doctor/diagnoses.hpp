#pragma once

#include "doctor/finding.hpp"
#include "doctor/survey.hpp"

namespace gpuenv::doctor {

// Each is in a file of its name under diagnoses/.

void cpu_only_build(const Survey& survey, Findings& findings);
void user_site_wins(const Survey& survey, Findings& findings);
void wheels_overwrite(const Survey& survey, Findings& findings);
void wrong_libcuda(const Survey& survey, Findings& findings);
void damaged_file(const Survey& survey, Findings& findings);
void shadowed_library(const Survey& survey, Findings& findings);
void missing_library(const Survey& survey, Findings& findings);
void extension_abi(const Survey& survey, Findings& findings);
void missing_symbol(const Survey& survey, Findings& findings);
void split_library(const Survey& survey, Findings& findings);
void import_order(const Survey& survey, Findings& findings);
void driver_too_old(const Survey& survey, Findings& findings);
void no_gpu_code(const Survey& survey, Findings& findings);
void toolchain_clash(const Survey& survey, Findings& findings);
void host_compiler(const Survey& survey, Findings& findings);
void nvcc_mismatch(const Survey& survey, Findings& findings);
void xla_tools(const Survey& survey, Findings& findings);
void site_nccl_unused(const Survey& survey, Findings& findings);
void skipped_checks(const Survey& survey, Findings& findings);

/// Every diagnosis, with errors first and notes last.
std::vector<Finding> diagnose(const Survey& survey);

}  // namespace gpuenv::doctor
