#pragma once

namespace gpuenv {

// glibc has `closefrom` only from 2.34. These allocate nothing and take no lock, so they can follow a `fork` in a
// process with threads.

/// Closes `first` and every higher descriptor. False if some may still be open.
[[nodiscard]] bool close_descriptors_from(int first);

/// The same on a kernel before 5.9. It asks /proc which are open, because the limit can be a billion.
[[nodiscard]] bool close_listed_descriptors_from(int first);

}  // namespace gpuenv
