#pragma once

// The simulated node. It is described by `machine.txt` beside the library, since the gate's probe inherits no variable.
// Each line is "KEY VALUE" for the node, or "N.KEY VALUE" for the Nth GPU in PCI order. After "once ", a line holds
// only for the first process that reads it, and after "loaded ", only once a kernel has run. `settings.txt` lists the
// keys, and any other ends the process.

#include <string>
#include <vector>

namespace simgpu {

inline constexpr int whole_node = -1;

/// The GPU's own setting, or else the node's.
std::string text_setting(int gpu, const std::string& key, const std::string& fallback = "");
double setting(int gpu, const std::string& key, double fallback = 0);
int whole_setting(int gpu, const std::string& key, int fallback = 0);

/// The error that is set for a function, or 0. It also hangs or crashes, if that is what is set.
int injected(int gpu, const std::string& call);

/// Takes as long as starting the GPUs does.
void start_gpus();

/// A file in the directory of the simulated libraries.
std::string beside_library(const char* name);

/// What this function of the simulated libcuda returns. False if that library is not loaded.
bool ask_cuda(const char* question);

/// Adds a line to the file `log`, from which tests learn what was touched.
void note(const std::string& line);

/// A GPU, or a MIG slice of one.
struct Unit {
    int gpu;
    int slice = -1;

    [[nodiscard]] std::string uuid() const;
    [[nodiscard]] std::string name() const;
    [[nodiscard]] std::string bus() const;  ///< "3B:00.0"
};

/// Every GPU in PCI order, and then every slice.
const std::vector<Unit>& units();

}  // namespace simgpu
