/* The site's network plugin in a container, where it and the libraries that it needs lie beside this library. */
#pragma once

/* Serves NCCL's request for a plugin, if that NCCL can use the site's, and the plugin's own requests for libraries.
 * Returns the path of what it has loaded, or NULL to leave `file` to the loader. */
const char* load_brought(const char* file, int mode, const void* caller);
