#pragma once

/* Prints a line under GPUENV_DEBUG=1. */
__attribute__((format(printf, 1, 2))) void debug(const char* format, ...);

/* Reports trouble on this node, unless this process or another on the node has done so. */
__attribute__((format(printf, 1, 2))) void warn_once(const char* format, ...);

/* Tells a user who named the profile something that needs no action. Only the job's first rank speaks. */
__attribute__((format(printf, 1, 2))) void note_once(const char* format, ...);
