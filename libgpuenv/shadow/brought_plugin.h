/* The site's network plugin in a container, where it and the libraries that it needs lie beside this library. */
#pragma once

/* Loads the plugin if `file` is NCCL's request for one, and that NCCL can use it. Returns its path, or NULL. */
const char* load_brought_plugin(const char* file, const void* caller);
