#pragma once

#include "env/environment.hpp"

namespace gpuenv::container {

/// What matters in one command line of Apptainer or Singularity.
struct ApptainerCall {
    bool starts_program = false;   ///< exec, run and the like, as opposed to build or pull.
    std::size_t first_option = 0;  ///< Where in the arguments that command's options start.
    std::string image{};           ///< As it was typed.
    bool joins_instance = false;   ///< Its mounts are made already.
    bool is_writable = false;      ///< A mount whose target is not in the image is fatal.
    bool cleans_environment = false;
    bool names_network = false;  ///< The user gives the container an NCCL_NET.
    bool is_oci = false;         ///< SingularityCE's OCI mode, which may run none of the image's scripts.
};

/// What the runtime makes of a call that has neither --oci nor --no-oci.
enum class OciMode { unknown_to_runtime, off, on };

/// The file that the call names with --config, or by a variable.
Value config_named(const Strings& arguments, const Environment& environment, bool is_apptainer);

/// `arguments` starts with the program's name. Options are also taken from `environment`, as Apptainer takes them.
ApptainerCall read_call(const Strings& arguments, const Environment& environment,
                        OciMode oci = OciMode::unknown_to_runtime);

}  // namespace gpuenv::container
